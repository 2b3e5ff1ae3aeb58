import sys

from inspect_ai import Task, eval
from inspect_ai.dataset import FieldSpec, csv_dataset
from inspect_ai.model import get_model
from inspect_ai.scorer import includes
from inspect_ai.solver import generate, use_tools
from inspect_ai.tool import tool


@tool
def look_up():
    async def execute(page: int) -> str:
        """Reads a page of the order's history.

        Args:
            page: The page's number.
        """
        return "The parcel has left the depot."

    return execute


tests, url, concurrency = sys.argv[1:]
dataset = csv_dataset(tests, FieldSpec(input="prompt", target="expected"))
task = Task(dataset, solver=[use_tools(look_up()), generate()], scorer=includes())
model = get_model("openai-api/local/agent", base_url=url, api_key="none")
[log] = eval(task, model=model, max_connections=int(concurrency), display="none")
print(round(log.results.scores[0].metrics["accuracy"].value * log.results.completed_samples))
