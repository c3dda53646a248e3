# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Performance
#
# What the defences and the analysis cost. `coldbench notebooks DIR` opens this notebook on the JSON
# of `coldbench bench` in that folder. With no results given, the first cell measures this host on
# small inputs. Figures from a busy host are not worth publishing.

# %%
from coldbench import reports

results = reports.stored_or_sampled("seal", "scan", "tresor")
print(f"Benchmark rows: {len(results.rows)}", *results.missing, sep="\n")

# %% [markdown]
# ## The ciphers beside their peers
#
# Sealing reads and writes every byte once, so no cipher can beat a plain XOR in place.

# %%
reports.show(reports.ciphers(results))

# %% [markdown]
# ## By cores and size

# %%
reports.show(reports.scaling(results))

# %% [markdown]
# ## The delay for 8 to 64 GiB: a projection

# %%
reports.show(reports.delay(results))

# %% [markdown]
# ## The scanner beside aeskeyfind

# %%
reports.show(reports.scanner(results))

# %% [markdown]
# ## What TRESOR and the other defences cost

# %%
reports.show(reports.costs(results))

# %% [markdown]
# ## Every row
#
# `table.frame()` gives any of these to pandas, and `chart.data.frame()` a chart's values.

# %%
reports.show(reports.benchmarks(results))
