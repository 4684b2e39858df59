import tracekit


@tracekit.tool
def route(queue):
    return {"ticket": "T-1"}


@tracekit.agent
def agent(text):
    return f"Sent to billing as {route('billing')['ticket']}."


if __name__ == "__main__":
    agent(input())
