"""Score one row with the generated module."""

from built import predict

bird = {
    "island": "Biscoe",
    "bill_length_mm": 47.5,
    "bill_depth_mm": None,
    "flipper_length_mm": 215,
    "body_mass_g": 5000,
    "sex": "female",
}
print(predict.predict(bird), "by rule", predict.rule(bird))
print(predict.predict_proba(bird))
