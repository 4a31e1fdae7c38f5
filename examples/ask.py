"""Asks a model twice, once with streaming. It reads OPENAI_BASE_URL and OPENAI_API_KEY."""

from openai import OpenAI

client = OpenAI()
question = {"model": "any", "messages": [{"role": "user", "content": "Sing to me."}], "max_tokens": 5}

print(client.chat.completions.create(**question).choices[0].message.content)
for chunk in client.chat.completions.create(**question, stream=True):
    print(chunk.choices[0].delta.content or "", end="", flush=True)
print()
