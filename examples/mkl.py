"""Select among the 100 walk and tree-walk kernels. Run it in the folder that `imkern demo` makes."""

from sklearn.model_selection import train_test_split

from imkern.features import SegmentationGraphs
from imkern.io import read_dataset
from imkern.kernels import walk_bank
from imkern.learn import MKLClassifier

data = read_dataset("photos")
graphs = SegmentationGraphs(n_regions=20).transform(data.paths)
train, test, y_train, y_test = train_test_split(graphs, data.labels, stratify=data.labels, random_state=0)

model = MKLClassifier(walk_bank(balanced=True, branching=0.3), C=3, tol=0.01).fit(train, y_train)
print(f"{model.score(test, y_test):.0%} right")
for name, weight in model.weights_.items():
    if weight:
        print(f"{weight:.2f}  {name}")
