"""Support router on CrewAI. Needs: crewai."""

import sys

from crewai import LLM, Agent, Crew, Task
from crewai.tools import tool
from support_tools import INSTRUCTIONS, MODEL, TOOLS, connection


def agent(text: str) -> str:
    router = Agent(
        role="Support router",
        goal="Route each request",
        backstory=INSTRUCTIONS,
        llm=LLM(model=f"openai/{MODEL}", **connection()),
        tools=[tool(f) for f in TOOLS],
    )
    task = Task(description=text, expected_output="Where the request went", agent=router)
    return Crew(agents=[router], tasks=[task]).kickoff().raw


if __name__ == "__main__":
    print(agent(sys.argv[1]))
