"""A scripted model for each framework."""

import asyncio
import itertools
import json


def for_openai_agents(mind):
    from agents import Model, ModelResponse, Usage
    from agents.testing import assistant_message, function_call

    numbers = itertools.count()

    class Scripted(Model):
        async def get_response(self, system_instructions, input, model_settings, tools, *_, **__):
            output = input[-1].get("output", "")
            text = output if isinstance(output, str) else "\n".join(each["text"] for each in output)
            use = await asyncio.to_thread(mind.step, [each.name for each in tools], text)
            item = function_call(*use, call_id=f"call_{next(numbers)}") if use else assistant_message("Done.")
            return ModelResponse(output=[item], usage=Usage(), response_id=None)

        def stream_response(self, *_, **__):
            raise NotImplementedError

    return Scripted()


def for_pydantic_ai(mind):
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    def answer(messages, info):
        content = messages[-1].parts[-1].content
        text = content if isinstance(content, str) else json.dumps(content)
        use = mind.step([each.name for each in info.function_tools], text)
        return ModelResponse(parts=[ToolCallPart(*use) if use else TextPart("Done.")])

    return FunctionModel(answer)
