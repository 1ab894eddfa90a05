"""Every share, margin and cap by which a search spends its time."""

from dataclasses import dataclass


@dataclass(frozen=True)
class TimePolicy:
    """A *share* is one of the whole time limit, unless its comment says otherwise."""

    # The budget.
    default_trials: int = 100
    default_seconds: float = 60.0
    # The promise is 1.1 times the timeout plus 2 s. The last fit stops sooner, to be scored and sent back.
    overrun_share: float = 0.07
    overrun_seconds: float = 1.3
    # Shares of a shorter timeout are taken of this one, since it has the overrun to draw on.
    shortest_seconds: float = 3.0
    # While no trial has a score, this much of the timeout and its overrun is kept to fit the first that does.
    last_chance_share: float = 0.25
    # Of a trial's allowance, for its fits. The rest is for scoring, and for the rounds after a look.
    usable_share: float = 0.8

    # Probes, which time one setting on growing samples to settle the folds and rows.
    fewest_rows: int = 500  # On fewer, a fit's time is all overhead, and its score noise.
    probe_rounds: int = 12  # Enough to tell a round's time from that of binning.
    stoppable_probe_rows: int = 4000  # A fit that is stopped after a few rounds can start this large.
    probe_share: float = 0.04  # No further probe is begun that would take more.
    second_probe_share: float = 0.12  # One small sample overstates overhead, so a second is worth more.
    hung_probe_share: float = 0.3  # A setting that needs more on the smallest sample is taken to hang.
    probe_growth: float = 4.0  # Each probe takes about this many times as long as the one before.
    least_growing_share: float = 0.3  # Of a probe's time. Noise can make all of it look like overhead.

    # Folds and rows.
    trial_share: float = 0.12  # For a trial on all folds. Beyond it, folds are dropped, and then rows.
    stoppable_trial_share: float = 0.22  # Fewer rounds mislead less than fewer rows.
    counted_trials_share: float = 0.6  # With few `n_trials`, they may divide this much among them.
    prepare_share: float = 0.4  # Of the time to prepare a fold, for one trial: later ones find it done.
    enough_validation_rows: int = 1500  # With these, one split alone is hard to overfit.
    most_stretch: float = (
        2.0  # A trial takes up to this many times its share, to keep small folds or all rows.
    )
    few_labels: int = 100  # On fewer, one split cannot tell networks apart, so folds come before trials.
    few_labels_share: float = 0.45
    longest_trial_share: float = 0.5  # Beyond it, even the user's own splits are sampled.
    sampled_trial_share: float = 0.2  # And then to this.

    # One trial's allowance, so that one that hangs does not cost the search.
    usual_times: float = 10.0  # It may take this many times the usual trial's time,
    least_allowance_share: float = 0.1  # but at least this share
    most_allowance_share: float = 0.25  # and at most this.
    forecast_times: float = 2.5  # It always has this many times what the probes or the best trial took.
    first_allowance_share: float = 0.3  # While there is no score yet.
    untuned_share: float = 0.5  # For the untuned models together, where the time is
    long_seconds: float = 30.0  # at least this long: their scores are worth knowing.
    greatest_allowance_share: float = 0.7
    recent_trials: int = 20  # The usual time is the median of these.
    early_trials: int = 3  # Their times say little about the next one's.
    late_trials: int = 3  # After this many in a row ran into the deadline, no more are begun.

    # The final fit.
    refit_margin: float = 1.25  # On its forecast time.
    stronger_refit_share: float = 0.4  # For a fit that is stronger than the trial's.
    longest_refit_share: float = 0.75  # A fit that needs more cannot be whole, and gets
    partial_refit_share: float = 0.55  # this much,
    early_refit_share: float = 0.3  # or this until a few trials have searched.
    untimed_refit_share: float = 0.25  # Of the default budget, which does not cover the final fit.
    further_power: float = 0.4  # More rows bear more rounds before they overfit: their ratio to this power.
    unfinished_further: float = 1.5  # And more still, if the trial was improving when it ended.
    most_further: float = 3.0
    brief_refit_share: float = 0.15  # A fit that has to be killed leaves nothing, so a brief one comes first,
    brief_rows_share: float = 0.8  # on at most this share of the rows,
    sure_times: float = 3.0  # unless the whole one fits this many times over.
    anew_share: float = 0.3  # A network that needs more on every row is instead trained further,
    extension_share: float = 0.1  # for this much.
    handing_over_seconds: float = 0.4  # For a model that is cut short to be scored and sent back.
    after_ctrl_c_seconds: float = 5.0

    # The fallback, for a search that had no time to learn.
    few_rounds: int = 30  # A booster that the clock stopped before these has barely begun.
    fallback_seconds: float = 0.3  # The least that it is given, out of the promise's margin.

    # A blend.
    blend_candidates: int = 20
    blend_members: int = 6  # Each makes predicting slower, and few gain after these.
    blend_steps: int = 16  # So the smallest weight is a sixteenth.
    most_blend_folds: int = 8  # Its models then see 88% of the rows. Each fold makes predicting slower.
    blend_trial_share: float = 0.3  # For a trial on those, times the share of rows that a default fold lacks.
    least_more_folds: float = 1.5  # Times the default folds. Fewer are not worth drawing anew.
    selection_share: float = 0.04  # For choosing the members.
    blend_refits: float = 2.5  # Members that have no fold models need this many times one final fit,
    blend_refit_share: float = 0.45  # up to this share.
    ample_refits: float = 8.0  # With time for fewer final fits, no two members of one family are fitted anew.

    # Choosing among models.
    reach: float = 0.2  # The share of its loss that tuning may yet remove after a model's first trial.
    learned_reach: float = 0.1  # The same in "auto", whose first trials are learned and so near their best.
    futile_promise: float = 0.02  # With less, it gets no time that is too short for the other families.
    untried_promise: float = 0.5  # Of a model that has no score yet,
    failure_discount: float = 0.3  # times this for each trial that gave none.
    least_promise: float = 0.1  # A model that the user listed always keeps this much,
    least_auto_promise: float = 0.01  # one of "auto" this much,
    second_chance: float = 0.3  # or this after a single trial, since the next is chosen to differ from it,
    least_trade_off_promise: float = (
        0.5  # and with several goals, on another of which it may lead, this much.
    )
    stall_trials: int = 4  # Its promise halves after these, and one for each parameter, without a gain.
    lead_trials: int = 2  # In "auto", before any other family: a sound model comes first.
    cheap_untuned_share: float = 0.01  # A later family's untuned trial comes first if it takes less,
    untuned_after_trials: int = 6  # and else once the family leads and has had these.
    heavy_untuned_share: float = 0.08  # So it is for the first family, if even one fold takes more.
    new_family_share: float = 0.6  # Of the time left. A family whose first trial would take more is skipped.
    shortened_part: float = 0.6  # A fit that can be cut short is worth beginning with this part of its time.
    variety: float = 4.0  # A blend gains this much more from a family's `early_trials`.
    own_score_part: float = 0.1  # For a blend, a model promises its weight there, and this part of the rest.
    least_trial_seconds: float = 0.1  # Trials are scarce too, so a near-free model is charged this,
    least_trial_part: float = 0.5  # or this part of an even share of the time.
    fit_overhead_seconds: float = 0.02

    # The dashboard's note, while the search runs.
    note_seconds: float = 5.0  # The least pause between two,
    note_share: float = 0.05  # and the most of the time that writing them takes.

    # Workers.
    worker_start_seconds: float = 1.5
    worth_workers_seconds: float = 6.0  # Of work ahead, to repay that,
    worth_workers_trial_seconds: float = 0.05  # in trials that are worth sending,
    worth_workers_trials: int = 30  # or, with no clock to tell, this many trials.
    most_side_by_side: int = 16  # A sampler learns nothing from trials that run beside its own,
    side_by_side_part: float = 0.2  # so no more than this part of `n_trials` do.
