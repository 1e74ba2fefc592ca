"""Reductions that speed up the exact solvers. Each preserves an optimal list, so a reader can skip this package.

shortlist       omits, before computing any value, most of the products that dominance would remove
dominance       removes the items that k others dominate, which gives nearly all of the speed-up
relaxation      bounds the value of any list
implied_bounds  bounds the value of any list that contains a given item, using the items that it implies
core            solves over the items with the highest bounds, then over any others that could improve the list
fixing          decides most items from their bounds and the previous list, where the optimum is unique
"""
