"""Which few pixels tell handwritten digits apart?

The data are by Alpaydin and Kaynak (UCI Machine Learning Repository, CC BY 4.0), as scikit-learn
ships them. With Matplotlib installed, pass a file name to save the selection path.
"""

import sys

from sklearn.datasets import load_digits
from sklearn.model_selection import train_test_split
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline

import nnklcpp as nk


def main() -> None:
    x, digits = load_digits(return_X_y=True)
    x_train, x_test, train, test = train_test_split(x, digits, train_size=800, random_state=0)

    models = {}
    for method in ("auto", "tscore"):
        # In a pipeline the selector sees the training rows alone, so the test is fair.
        model = make_pipeline(nk.JSFeatureSelector(8, method=method), KNeighborsClassifier())
        models[method] = model.fit(x_train, train)
        print(f"{method:>6}: accuracy {model.score(x_test, test):.2f} on 8 of 64 pixels")

    result = models["auto"][0].result_
    print(f"\n{result}")
    if len(sys.argv) > 1:
        nk.plot.selection_path(result).figure.savefig(sys.argv[1])


if __name__ == "__main__":
    main()
