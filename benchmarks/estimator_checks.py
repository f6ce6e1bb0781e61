"""Run all of scikit-learn's estimator checks on abl.RuleClassifier. It takes some minutes."""

import sys
from collections import Counter

from sklearn.utils.estimator_checks import check_estimator

import abl


def main() -> None:
    results = check_estimator(abl.RuleClassifier(), on_fail=None)
    for result in results:
        if result["status"] != "passed":
            print(f"{result['check_name']} {result['status']}: {result['exception']!r}")
    print(dict(Counter(result["status"] for result in results)))
    sys.exit(any(result["status"] == "failed" for result in results))


if __name__ == "__main__":
    main()
