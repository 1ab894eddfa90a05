"""Every share, margin and cap by which a search spends its time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimePolicy:
    """A *share* is a fraction of the whole time limit, unless its comment names something else."""

    # --- The budget ---

    # A search with no limit of the user's stops after this many trials or this many seconds.
    default_trials: int = 100
    default_seconds: float = 60.0
    # The final fit is given up this share plus these seconds after the timeout. That leaves time to score
    # it and send it back within the promised 1.1 times the timeout plus 2 s.
    overrun_share: float = 0.07
    overrun_seconds: float = 1.3
    # For a timeout shorter than this, shares are taken of this many seconds, since the overrun adds time.
    shortest_seconds: float = 3.0
    # While no trial has a score, this share is kept back for the final fit of the first trial that gets one.
    last_chance_share: float = 0.25
    # The fraction of a trial's allowance that its fits plan to use. The rest covers scoring and late stops.
    usable_share: float = 0.8

    # --- Probes, which time one setting on growing samples in order to choose the folds and rows ---

    # The smallest sample. On fewer rows a fit's time is all overhead, and its score is noise.
    fewest_rows: int = 500
    # A booster's probe runs this many rounds, which is enough to tell a round's time from that of binning.
    probe_rounds: int = 12
    # The first sample for a model whose probe can be stopped after a few rounds.
    stoppable_probe_rows: int = 4000
    # No further probe starts if it is expected to take more than this share.
    probe_share: float = 0.04
    # The second probe may take this larger share, because one small sample alone overstates the overhead.
    second_probe_share: float = 0.12
    # A setting that needs more than this share on the smallest sample is assumed to hang.
    hung_probe_share: float = 0.3
    # Each probe is sized to take about this many times as long as the one before it.
    probe_growth: float = 4.0
    # At least this fraction of a probe's time is assumed to grow with the rows, however noisy the timings.
    least_growing_share: float = 0.3

    # --- Folds and rows ---

    # The share that one trial should take. A slower trial loses folds first, and then rows.
    trial_share: float = 0.12
    # A booster's rows are sampled only beyond this share, since fewer rounds mislead less than fewer rows.
    stoppable_trial_share: float = 0.22
    # A booster's trial on a sample should take only this share, since the final fit needs most of the time.
    sampled_booster_share: float = 0.07
    # When `n_trials` is small, the trials may divide this share among them.
    counted_trials_share: float = 0.6
    # A trial is charged this fraction of the time to prepare its folds, since later trials reuse the work.
    prepare_share: float = 0.4
    # With this many validation rows, a search is unlikely to overfit a single split.
    enough_validation_rows: int = 1500
    # A trial may take this many times its share in order to keep small folds or all of the rows.
    most_stretch: float = 2.0
    # With fewer validation labels than this, one split cannot tell networks apart.
    few_labels: int = 100
    # With that few labels, a network's trial may take this share in order to keep its folds.
    few_labels_share: float = 0.45
    # If one trial would take more than this share, even the user's own splits are sampled.
    longest_trial_share: float = 0.5
    # When the user's own splits must be sampled, the share that one trial should take.
    sampled_trial_share: float = 0.2

    # --- One trial's allowance, which keeps a trial that hangs from using up the search ---

    # A trial may take this many times as long as its model's usual trial.
    usual_times: float = 10.0
    # The allowance that follows from the usual trial is kept between these two shares.
    least_allowance_share: float = 0.1
    most_allowance_share: float = 0.25
    # A trial may always take this many times the probes' forecast.
    forecast_times: float = 2.5
    # The allowance that follows from the forecast, or from a small `n_trials`, is at most this share.
    greatest_allowance_share: float = 0.7
    # Until some trial has a score, a trial may take this share.
    first_allowance_share: float = 0.3
    # In a long search the untuned models may together take this share, since their scores are reported.
    untuned_share: float = 0.5
    # A search counts as long from this many seconds.
    long_seconds: float = 30.0
    # A model's usual time is the median over this many of its latest trials.
    recent_trials: int = 20
    # With fewer trials than this, their times and scores say little about the next trial's.
    early_trials: int = 3
    # The search ends after this many trials in a row have run into the deadline.
    late_trials: int = 3

    # --- The final fit ---

    # The final fit is planned to take this many times its forecast.
    refit_margin: float = 1.25
    # Up to this share is kept for a final fit that is stronger than the trial's, such as with more rounds.
    stronger_refit_share: float = 0.4
    # A final fit that would need more than this share is cut down in rows or rounds.
    longest_refit_share: float = 0.75
    # The share that is kept for a final fit that has to be cut down.
    partial_refit_share: float = 0.65
    # Until `early_trials` have run, a final fit that has to be cut down is kept only this share.
    early_refit_share: float = 0.3
    # The default budget does not cover the final fit, which may be strengthened to take this share on top.
    untimed_refit_share: float = 0.25
    # More rows overfit later, so a booster's rounds times rate grows with this power of the ratio of rows.
    further_power: float = 0.4
    # Rounds times rate grows by this further factor if the trial was still improving when it ended.
    unfinished_further: float = 1.5
    # Rounds times rate grows by at most this factor in all.
    most_further: float = 3.0
    # A booster that is short of time gains more from rows than from rounds beyond these.
    enough_rounds: int = 250
    # A fit that has to be killed leaves no model, so a brief fit of this share comes before it.
    brief_refit_share: float = 0.15
    # The brief fit trains on at most this fraction of the rows.
    brief_rows_share: float = 0.8
    # No brief fit is needed if the time left is this many times the forecast of the whole fit.
    sure_times: float = 3.0
    # If a new network on every row would need more than this share, the trial's own is trained further.
    anew_share: float = 0.3
    # The share that is kept for training a trial's network further.
    extension_share: float = 0.1
    # The seconds that are kept for scoring and sending back a model that was cut short.
    handing_over_seconds: float = 0.4
    # After Ctrl-C, the final fit gets this many seconds.
    after_ctrl_c_seconds: float = 5.0

    # --- The fallback model, for a search that had no time to learn ---

    # The fallback gets at least this many seconds, which come out of the overrun.
    fallback_seconds: float = 0.3
    # Its one trial should take only this share, since there is nothing to choose.
    fallback_trial_share: float = 0.04

    # --- A blend ---

    # The members are chosen among this many of the best trials.
    blend_candidates: int = 20
    # The most members. Each makes predicting slower, and further ones seldom gain.
    blend_members: int = 6
    # The greedy selection takes this many steps, so the smallest weight is one over this number.
    blend_steps: int = 16
    # The most folds. With eight, a fold's model sees 88% of the rows, and each fold slows predicting.
    most_blend_folds: int = 8
    # With added folds, a trial may take this share times the fraction of rows that a default fold holds out.
    blend_trial_share: float = 0.3
    # The folds are drawn anew only if there is time for this many times the default number.
    least_more_folds: float = 1.5
    # The share that is kept for choosing the members.
    selection_share: float = 0.04
    # Members that have no fold models are kept this many times the time of one final fit.
    blend_refits: float = 2.5
    # The most share that is kept for fitting members.
    blend_refit_share: float = 0.45

    # --- Choosing among models. A model's *promise* is about its chance to take the lead, from 0 to 1 ---

    # The fraction of a model's loss that tuning may still remove after its first trial.
    reach: float = 0.2
    # When the time left is too short for the other families, one with less promise than this gets none.
    futile_promise: float = 0.02
    # The promise of a model that has no score yet.
    untried_promise: float = 0.5
    # The promise of a model with no score is multiplied by this for each of its trials that failed.
    failure_discount: float = 0.3
    # The least promise of a model that the user listed.
    least_promise: float = 0.1
    # The least promise of a family of "auto".
    least_auto_promise: float = 0.01
    # The least promise when there are several goals, since a model may lead on another than the first.
    least_trade_off_promise: float = 0.5
    # The first family of "auto" gets this many trials before any other, so that a sound model exists early.
    lead_trials: int = 2
    # A later family of "auto" begins with its untuned trial only if that takes less than this share.
    cheap_untuned_share: float = 0.01
    # An untuned trial that was put off runs once its family leads and has had this many trials.
    untuned_after_trials: int = 6
    # From this many classes a booster is costly, so `cheap_untuned_share` holds for the first family too.
    many_classes: int = 5
    # A family is skipped if its first trial would take more than this fraction of the time left.
    new_family_share: float = 0.6
    # A trial is charged at least these seconds, so that a nearly free model does not take every trial.
    least_trial_seconds: float = 0.1
    # With `n_trials`, a trial is also charged at least this fraction of the time limit over their number.
    least_trial_part: float = 0.5
    # The seconds that any fit is assumed to take on top of its work.
    fit_overhead_seconds: float = 0.02

    # --- The dashboard's note, which is rewritten while the search runs ---

    # The least pause between two notes, in seconds.
    note_seconds: float = 5.0
    # The most fraction of the search's time that goes to writing notes.
    note_share: float = 0.05

    # --- Workers ---

    # The seconds that starting a worker is assumed to take.
    worker_start_seconds: float = 1.5
    # Workers are started only if at least this many seconds of trials lie ahead.
    worth_workers_seconds: float = 6.0
    # Workers are started only if the usual trial takes at least this many seconds.
    worth_workers_trial_seconds: float = 0.05
    # With no time limit, workers are started only for at least this many trials.
    worth_workers_trials: int = 30
    # The most trials that run at once, since a sampler learns nothing from those that run beside its own.
    most_side_by_side: int = 16
    # At most this fraction of `n_trials` runs at once.
    side_by_side_part: float = 0.2
