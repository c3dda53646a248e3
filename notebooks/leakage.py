# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Leakage
#
# What each attack gets from each defence. `coldbench notebooks DIR` opens this notebook on stored
# results. With none given, the first cell attacks Hypnoguard in a small guest, traces a password
# and rebuilds some keys, which takes a minute or two.

# %%
from coldbench import reports

results = reports.stored_or_sampled("run", "trace", "recovery")
print(f"Runs: {len(results.entries)}; status: {results.status}", *results.missing, sep="\n")

# %% [markdown]
# ## Defence by attack
#
# Finding nothing proves little, so each secret is also sought in a control that must leak it.

# %%
reports.show(reports.grid(results))

# %% [markdown]
# ## Physical memory, under test and in the controls

# %%
reports.show(reports.memory_maps(results))

# %% [markdown]
# ## The longest match against chance
#
# A few bytes of any secret turn up in a large image by chance. One spilled register gives eight.

# %%
reports.show(reports.matches(results))

# %%
reports.show(reports.leaks(results), optional=True)

# %% [markdown]
# ## Key recovery against decay
#
# A key schedule is redundant, so its key outlasts the loss of many bits. Each point has two keys
# for each of the benchmark's `--repeats`, and the sample has one repeat.

# %%
reports.show(reports.recovery(results))
reports.show(reports.decayed_runs(results))

# %% [markdown]
# ## A secret's lifetime

# %%
reports.show(reports.lifetimes(results))

# %% [markdown]
# ## A picture fades
#
# Try `temperature=-25` with `seconds=range(0, 1500, 250)`, or a `picture` of your own.

# %%
reports.fading()
