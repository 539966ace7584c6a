"""The international clinical scale for diabetic retinopathy."""

GRADE_NAMES = ("No DR", "Mild", "Moderate", "Severe", "Proliferative")
NUM_GRADES = len(GRADE_NAMES)
NUM_RANKS = NUM_GRADES - 1  # the questions "is the grade above k?"
REFERABLE_GRADE = 2  # this grade and above are referred
SIGHT_THREATENING_GRADE = 3

NOTICE = "For research only. No diagnosis."  # goes with every grade that a model gives
