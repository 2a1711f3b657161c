"""A kernel on sets in a Gaussian process, KernelPCA, KernelRidge and GridSearchCV. The task: how wide is a ring?"""

import numpy as np
from sklearn.decomposition import KernelPCA
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.gaussian_process.kernels import ConstantKernel, WhiteKernel
from sklearn.kernel_ridge import KernelRidge
from sklearn.model_selection import GridSearchCV, train_test_split
from sklearn.svm import SVR

from imkern import FeatureSets
from imkern.kernels import Normalized, Summation
from imkern.learn import GaussianProcessKernel

rng = np.random.default_rng(0)
radii = rng.uniform(1, 3, 80)
angles = [rng.uniform(0, 2 * np.pi, rng.integers(20, 40)) for _ in radii]
rings = FeatureSets.from_arrays(r * np.column_stack([np.cos(a), np.sin(a)]) for r, a in zip(radii, angles))
train, test, y_train, y_test = train_test_split(rings, radii, random_state=0)
kernel = Normalized(Summation(sigma=1.0))

# A Gaussian process fits σ by the marginal likelihood.
adapter = GaussianProcessKernel(kernel, tune={"kernel__sigma": (0.1, 5)})
process = GaussianProcessRegressor(ConstantKernel() * adapter + WhiteKernel(0.1), normalize_y=True)
process.fit(adapter.inputs(train), y_train)
print(f"Gaussian process: R² = {process.score(adapter.inputs(test), y_test):.2f} with {process.kernel_}")

# These two take the kernel's values.
gram, rows = kernel(train), kernel(test, train)
components = KernelPCA(3, kernel="precomputed").fit(gram).transform(rows)
correlation = max(abs(np.corrcoef(component, y_test)[0, 1]) for component in components.T)
print(f"KernelPCA: a leading axis follows the radius, with a correlation of {correlation:.2f}")
ridge = KernelRidge(kernel="precomputed", alpha=0.01).fit(gram, y_train)
print(f"KernelRidge: R² = {ridge.score(rows, y_test):.2f}")

# SVC and SVR take the kernel itself, so a search reaches its settings.
search = GridSearchCV(SVR(kernel=kernel, C=10), {"kernel__kernel__sigma": [0.01, 0.3, 1, 3]}).fit(train, y_train)
print(f"GridSearchCV: R² = {search.score(test, y_test):.2f} with {search.best_params_}")
