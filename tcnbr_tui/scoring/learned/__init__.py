"""The default scorer: a small neural network that estimates each product's share of the basket.

Inference:

    scorer             gets the day's network from `checkpoints`, and runs it on the features
    forecast           the sparse scores of one cart, and their conversion to probabilities
    calibration        samples the store's earlier trips, to which `calibration_curve` fits that conversion
    features           selects about 300 candidates, joins the three feature sets, and describes them in a sentence
    store_features     sales and prices over all customers
    buyer_features     repurchase rates over all customers
    customer_features  one customer's purchases
    cart_features      co-purchase and similarity with the products in the cart
    network            the weights, and the NumPy forward pass

Training:

    examples     turns past trips into feature rows, each as of its own day
    training     fits the network with scikit-learn
    checkpoints  selects, caches and trains networks, so that none has seen the day that it scores
    bundled      the index of the bundled networks
    rebuild      trains the bundled networks

`groups` defines the product groups, and `columns` and `blas` have array helpers. `undated` and
`period_hmm` extend `learned-local` for data without dates.
"""

# `--scorer tcnbr_tui.scoring.learned:WithoutCart` is a documented path.
from tcnbr_tui.scoring.learned.scorer import WithoutCart

__all__ = ["WithoutCart"]
