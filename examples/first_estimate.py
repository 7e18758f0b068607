"""How far apart are malignant and benign tumours in scikit-learn's breast cancer table?

The data are by Wolberg, Street and Mangasarian (UCI Machine Learning Repository, CC BY 4.0).
"""

from sklearn.datasets import load_breast_cancer

import nnklcpp as nk

COLUMNS = ["mean texture", "mean smoothness", "mean symmetry", "mean fractal dimension"]


def main() -> None:
    nk.show_config()
    table = load_breast_cancer()
    rows = table.data[:, [list(table.feature_names).index(name) for name in COLUMNS]]
    malignant, benign = rows[table.target == 0], rows[table.target == 1]

    print(f"\n{len(malignant)} malignant and {len(benign)} benign tumours, {len(COLUMNS)} columns")
    print("KL(malignant || benign):", nk.kl_divergence(malignant, benign, confidence_level=0.95))
    print("The paper's estimator:  ", nk.kl_divergence(malignant, benign, method="nng"))
    print("Jensen-Shannon:         ", nk.js_divergence(malignant, benign))
    print("Benign against benign:  ", nk.kl_divergence(benign[::2], benign[1::2]))


if __name__ == "__main__":
    main()
