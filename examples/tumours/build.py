"""Write tumours.csv: 569 breast tumours, from the copy that ships with scikit-learn.

The data is Breast Cancer Wisconsin (Diagnostic), by W. H. Wolberg, W. N. Street and
O. L. Mangasarian, from the UCI Machine Learning Repository. Each row measures the cell nuclei in
one image of a fine needle aspirate. Of each measure, this keeps the mean of the three largest.
"""

import polars as pl
from sklearn.datasets import load_breast_cancer

data = load_breast_cancer()
table = pl.DataFrame(data.data, list(data.feature_names)).select("^worst .*$")
table = table.rename(lambda name: name.removeprefix("worst ").capitalize())
table = table.with_columns(Diagnosis=pl.Series(data.target_names[data.target].tolist()))
table.with_row_index("Case ID", 1).write_csv("tumours.csv")
print(f"Wrote tumours.csv, with {len(table)} rows.")
