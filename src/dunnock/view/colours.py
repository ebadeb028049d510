"""Colours that colour-blind readers can tell apart."""

# Okabe and Ito's colours without the yellow, which is lost on white, then four of Paul Tol's.
PALETTE = ("#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#332288", "#882255", "#999933", "#117733")
INK, MUTED, RULE = "#1d2730", "#5b6873", "#d9dee2"
