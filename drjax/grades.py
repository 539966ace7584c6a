"""The international clinical scale for diabetic retinopathy."""

GRADE_NAMES = ("No DR", "Mild", "Moderate", "Severe", "Proliferative")
NUM_GRADES = len(GRADE_NAMES)
NUM_RANKS = NUM_GRADES - 1  # the questions "is the grade above k?"
REFERABLE_GRADE = 2  # this grade and above are referred
