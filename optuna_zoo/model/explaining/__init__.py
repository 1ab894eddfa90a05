"""Why a supervised model gave an answer: Shapley values of the user's columns."""
