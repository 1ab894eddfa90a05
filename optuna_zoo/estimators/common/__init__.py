"""What estimators share: checks, class weights, and scikit-learn's protocol."""
