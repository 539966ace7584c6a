"""The international clinical scale for diabetic retinopathy."""

GRADE_NAMES = ("No DR", "Mild", "Moderate", "Severe", "Proliferative")
NUM_GRADES = len(GRADE_NAMES)
REFERABLE_GRADE = 2  # this grade and above are referred
