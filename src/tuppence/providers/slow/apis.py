"""The adapters of the slow routes, by the name that a provider's traits give them."""

from tuppence.providers.config import SlowApiName
from tuppence.providers.slow.anthropic_batch import AnthropicBatch
from tuppence.providers.slow.base import SlowApi
from tuppence.providers.slow.openai_background import OpenAIBackground
from tuppence.providers.slow.openai_batch import OpenAIBatch

APIS: dict[SlowApiName, type[SlowApi]] = {
    "anthropic-batch": AnthropicBatch,
    "openai-batch": OpenAIBatch,
    "openai-background": OpenAIBackground,
}
