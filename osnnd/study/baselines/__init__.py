"""The classifiers that OSNN is compared with. `base` says what they have in common."""
