"""A sample of a log's rows, with the measurements that serve as evidence for roles.

Most tests of amounts rely on one observation: a product has few distinct unit prices. Of two interpretations, the one
with fewer distinct (product, unit price) pairs is therefore more likely.
"""

from collections.abc import Collection, Sequence
from functools import cached_property

import numpy as np
import pandas as pd

from tcnbr_tui.dataset.readers.cells import estimate_numbers
from tcnbr_tui.dataset.readers.columns import EMPTY_CODE, Column
from tcnbr_tui.dataset.readers.headers import UNKNOWN_CONCEPT, get_name_concepts
from tcnbr_tui.dataset.readers.log import PurchaseLog
from tcnbr_tui.dataset.readers.roles import PRICE_ROLES, Role

TAX_OR_DISCOUNT_RATIOS = (0.2, 5)
"""The range of total / (price × quantity) that a tax or a discount explains."""
GRAM_PRICE_RATIOS = (0.0009, 0.0011)
"""The range of that ratio if the quantity is in grams and the price is per kilogram."""

_AMOUNT_TOLERANCE = 0.01
_MIN_INFORMATIVE_GROUPS = 2


class RoleSample:
    """The rows of `PurchaseLog.sample_rows`, with access to the same rows of the columns that have no role.

    Attributes:
        log: The log.
        rows: The parsed values of the sampled rows.
    """

    def __init__(self, log: PurchaseLog) -> None:
        self.log = log
        self.rows = log.sample_rows()
        self._numbers_by_column: dict[Column, pd.Series | None] = {}

    @property
    def price_roles(self) -> list[Role]:
        """The roles of the log that state what was paid, in order of precedence."""
        return self.log.get_present_roles(PRICE_ROLES)

    @property
    def quantities(self) -> pd.Series:
        """The quantity of each row, which is 1 if there is no quantity column."""
        return self.rows.get(Role.QUANTITY, pd.Series(1.0, self.rows.index))

    @cached_property
    def unit_prices(self) -> pd.Series:
        """An estimate of each row's unit price, which is NaN if the log has no prices."""
        if not self.price_roles:
            return pd.Series(np.nan, self.rows.index)
        role = self.price_roles[-1]
        amounts = self.rows[role]
        divided_amounts = amounts / self.quantities
        is_total = role is Role.TOTAL or (role is Role.PRICE and is_more_stable(self.rows, divided_amounts, amounts))
        return divided_amounts if is_total else amounts

    def is_open(self, role: Role) -> bool:
        """Return whether `role` has no column, and `--columns` does not say that it has none."""
        return role not in self.log.columns and role not in self.log.settings.roles

    def find_unrecognised_columns(self, excluded_concepts: Collection[str] = ()) -> list[Column]:
        """Return the non-empty unused columns whose names have an unknown word and none of `excluded_concepts`."""
        columns = []
        for column in self.log.unused_columns:
            concepts = get_name_concepts(column.name) or {UNKNOWN_CONCEPT}
            if len(column.values) > 0 and UNKNOWN_CONCEPT in concepts and concepts.isdisjoint(excluded_concepts):
                columns.append(column)
        return columns

    def get_codes(self, column: Column) -> pd.Series:
        """Return the code of `column` in each row, or NaN for an empty cell."""
        codes = pd.Series(column.codes[self.rows.index], self.rows.index)
        return codes.mask(codes == EMPTY_CODE)

    def get_numbers(self, column: Column) -> pd.Series | None:
        """Return the number of `column` in each row, or None if it is not a column of numbers."""
        if column not in self._numbers_by_column:
            numbers = estimate_numbers(column.take_rows(self.rows.index.to_numpy()))
            self._numbers_by_column[column] = None if numbers is None else pd.Series(numbers, self.rows.index)
        return self._numbers_by_column[column]

    def is_attribute_of(self, values: pd.Series, key: str) -> bool:
        """Return whether `values` is constant among the rows that share `key`, too often for that to be chance."""
        groups = values.groupby(self.rows[key])
        # The most frequent value, such as a quantity of 1, repeats by chance.
        is_informative = (groups.transform("count") > 1) & values.notna() & ~values.isin(values.mode()[:1])
        is_constant = (groups.transform("nunique") == 1)[is_informative]
        informative_group_count = self.rows.loc[is_informative, key].nunique()
        return bool(informative_group_count >= _MIN_INFORMATIVE_GROUPS and is_constant.mean() >= 0.98)


def is_same_amount(first: pd.Series, second: pd.Series) -> pd.Series:
    """Return whether the amounts of each row are equal to within a cent."""
    return pd.Series(np.isclose(first, second, atol=_AMOUNT_TOLERANCE), first.index)


def count_distinct_prices(rows: pd.DataFrame, prices: pd.Series, keys: Sequence[str] = ("product",)) -> int:
    """Return the number of distinct combinations of `prices` and the `keys` columns of `rows`."""
    return len(rows[list(keys)].assign(price=prices.round(6)).dropna().drop_duplicates())


def is_more_stable(rows: pd.DataFrame, prices: pd.Series, baseline_prices: pd.Series) -> bool:
    """Return whether `prices` has at least 25% fewer distinct values per product than `baseline_prices`."""
    return count_distinct_prices(rows, prices) <= 0.75 * count_distinct_prices(rows, baseline_prices)
