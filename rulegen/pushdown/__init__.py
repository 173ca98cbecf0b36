"""Tables that stay where they are: training, predicting and scoring in bounded memory."""
