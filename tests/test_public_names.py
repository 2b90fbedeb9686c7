"""The names that users import. Adding one is a promise, and removing one breaks programs."""

import subprocess
import sys
from importlib import import_module

import pytest

PUBLIC = {
    "osnnd.core": "OSNN Measures ThresholdWarning confusion_matrix evaluate openness",
    "osnnd.client": "Control Keys Message OsnndError Publisher Refused Subscriber Unanswered "
    "Unreachable Classifier Result AsyncClassifier AsyncControl AsyncPublisher AsyncSubscriber",
    "osnnd.study": "DBC EVM MAS NN PIOSVM PISVM TNN WSVM CannotRun Logistic OneClassSVMs "
    "OneVsAllSVM OneVsSet PairwiseSVM PlattSVM delta_from_openness grid_search",
}


@pytest.mark.parametrize("package", PUBLIC)
def test_a_package_keeps_its_public_names(package):
    names = {}
    exec(f"from {package} import *", names)

    assert {*import_module(package).__all__} == {*PUBLIC[package].split()} <= {*names}


def test_scikit_learn_is_imported_only_when_the_estimator_is_asked_for():
    loaded = "print('sklearn' in sys.modules)"
    code = f"import sys, osnnd.core; {loaded}; osnnd.core.OSNN; {loaded}"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "False\nTrue\n"
