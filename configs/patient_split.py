"""A split without leaks: a patient, and copies of one photograph, stay on one side.

python launch.py --config=configs/patient_split.py --seed=1
"""

from ml_collections import ConfigDict

from drjax import base_config


def get_config() -> ConfigDict:
    config = base_config()
    config.data.split = "patient"
    return config
