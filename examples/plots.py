"""Draw what imkern sees in a picture. Run it in the folder that `imkern demo` makes."""

from matplotlib.figure import Figure

import imkern
from imkern import report
from imkern.features import HarrisJets, SegmentationGraphs

picture, figure = "new/2.png", Figure(figsize=(11, 5.6), layout="constrained")
top, bottom = figure.subfigures(2)
report.plot_segmentation(picture, [32], axes=top.subplots(1, 4))
points, graph, weights = bottom.subplots(1, 3)
report.plot_points(picture, HarrisJets().transform([picture]), ax=points)
report.plot_graph(picture, SegmentationGraphs(n_regions=32).transform([picture]), ax=graph)
report.plot_kernel_weights(imkern.load("model.imkern").kernel_weights_, ax=weights)
figure.savefig("plots.jpg")
