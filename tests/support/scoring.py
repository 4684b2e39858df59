"""Short ways to write goldens and trials."""


def call(name, result=None, /, **args):
    return {"name": name, "args": args, "result": result}


def run(*calls, answer="Done.", asked="", **more):
    return {"input": asked, "tool_calls": list(calls), "output_text": answer, **more}
