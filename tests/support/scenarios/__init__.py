"""Whole runs from many domains, each with trials that must pass and trials that must fail (model-labelled).

A trial given as text makes the golden's calls and answers so. One given as a list makes those calls and gives
the golden's answer.
"""

CASES = []


def scenario(name, golden, good=(), bad=(), **matching):
    for passes, trials in ((True, good), (False, bad)):
        for index, trial in enumerate(trials):
            change = {str: {"output_text": trial}, list: {"tool_calls": trial}, dict: trial}[type(trial)]
            fresh = {key: {**golden, **change}[key] for key in ("input", "tool_calls", "output_text")}
            CASES.append((f"{name}-{'good' if passes else 'bad'}-{index}", golden, fresh, matching, passes))


def then(*calls, answer):
    return {"tool_calls": list(calls), "output_text": answer}


def refused(made, error="Refused"):
    return {**made, "result": None, "error": error}
