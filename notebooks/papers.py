# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # The papers
#
# Each paper's tables and claims beside our results. `coldbench papers --out DIR` makes all the
# results that they need, and `coldbench notebooks DIR` opens this notebook on them. With no results
# given, the first cell makes one run and two small benchmarks, and most claims stay *not run*.
#
# | Standing | Meaning |
# |---|---|
# | reproduced | The results show it |
# | differs | They show something else, or ours is built another way |
# | not measurable | It needs real hardware or real people |
# | left to a test | Only a test of coldbench's own suite shows it; its name is beside it |
# | not run | These results cannot tell; the command that would is beside it |

# %%
import pandas

from coldbench import reports

results = reports.stored_or_sampled("run", "seal", "tresor")
tables = reports.paper_tables(results)

# %% [markdown]
# ## How many claims stand where

# %%
counts = {table.title: table.tally for table in tables}
pandas.DataFrame(counts).fillna(0).astype(int).transpose()

# %% [markdown]
# ## Claim by claim

# %%
reports.show(tables)
