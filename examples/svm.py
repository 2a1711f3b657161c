"""Tune a matching kernel inside a scikit-learn pipeline. Run it in the folder that `imkern demo` makes."""

from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

from imkern.features import HarrisJets
from imkern.io import find_pictures, read_dataset
from imkern.kernels import Matching

data = read_dataset("photos")
pipeline = make_pipeline(HarrisJets(n_points=90), SVC(kernel=Matching()))
search = GridSearchCV(pipeline, {"svc__kernel__sigma": [1, 2, 4]}, cv=3).fit(data.paths, data.labels)
print(search.best_params_, f"{search.best_score_:.0%}", search.predict(find_pictures("new")))
