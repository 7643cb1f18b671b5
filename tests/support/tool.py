"""What the tests of the agent tool share."""

import json
import re


def listed(answer):
    return [row["path"] for row in answer.data["results"]]


def suggested(answer):
    """The calls that an answer offers with "Try"."""
    return [json.loads(text) for text in re.findall(r"Try (\{.*\})$", answer.llm_content, re.MULTILINE)]
