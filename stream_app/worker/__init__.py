"""The Faust app: route, fold, checkpoints and estimates."""
