import random

import pytest

from testkit.stores import make_store

STAPLES = [f"staple-{index:02}" for index in range(24)]
PRICES = {product_id: 10 + 3 * index for index, product_id in enumerate(STAPLES)}
PRICES |= {"pasta": 20, "sauce": 30, "cola": 15, "pop": 15, "novelty": 40, "unsold": 5}
CATEGORIES = {product_id: product_id for product_id in PRICES} | {"cola": "drinks", "pop": "drinks"}


class TrainingStoreFactory:
    """Generates stores with enough trips to train on, and with known patterns.

    Each customer has two habitual staples, pasta and sauce are complements, and cola and pop are substitutes.
    """

    def generate_lines(self, seed=0, days=range(20)):
        rng = random.Random(seed)
        lines = []
        for day in days:
            for customer in rng.sample(range(60), 36):
                staples = [staple for staple in random.Random(customer).sample(STAPLES, 2) if rng.random() < 0.7]
                complements = ["pasta", "sauce"] if rng.random() < 0.2 else []
                drinks = [rng.choice(["cola", "pop"])] if rng.random() < 0.7 else []
                basket = {rng.choice(STAPLES), *staples, *complements, *drinks}
                lines += [(day, f"c{customer:02}", product_id) for product_id in sorted(basket)]
        return lines

    def build_store(self, lines=None):
        """Build a store from `lines`. By default, the product `unsold` is first sold on the last day."""
        return make_store(lines or [*self.generate_lines(), (19, "c00", "unsold")], PRICES, CATEGORIES)


@pytest.fixture(scope="session")
def store_factory():
    return TrainingStoreFactory()
