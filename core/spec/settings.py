"""Settings: `PERDURE_*` environment variables, over the same names in `perdure.toml`."""

import os
import tomllib
from collections.abc import Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal

import pydantic
from pydantic import AliasChoices, BaseModel, BeforeValidator, Field, PositiveFloat, PositiveInt, SecretStr
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict, SettingsError

from .connections import ConnectionSettings, split_commas
from .errors import Invalid
from .job import Budget, Strict, explain
from .limits import FileLimits

DEFAULT_BUDGET = Budget(
    max_tokens=500_000_000,
    max_cost_usd=100,
    max_calls=2_000_000,
    max_steps=1000,
    max_replans=5,
    max_seconds=7 * 86_400,
    degrade_at=0.8,
)


CommaList = Annotated[list[str], NoDecode, BeforeValidator(split_commas)]
WindowTokens = Annotated[int, Field(ge=512)]
Api = Literal["chat", "responses"]
Provider = Literal[
    "openai", "azure", "anthropic", "gemini", "bedrock", "openrouter", "groq", "deepseek", "dashscope", "together",
    "ollama", "vllm", "llama.cpp", "other",
]  # fmt: skip
ReasoningEffort = Literal["none", "minimal", "low", "medium", "high", "xhigh", "max"]


class ModelSettings(Strict):
    base_url: str | None = None
    api_key: SecretStr | None = None
    provider: Provider | None = None
    api: Api | None = None
    batch_deployment: str | None = None
    reasoning_effort: ReasoningEffort | None = None
    context_tokens: WindowTokens | None = None
    output_tokens: PositiveInt | None = None
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    max_in_flight: PositiveInt | None = None
    call_timeout: PositiveFloat | None = None
    input_usd_per_million: Annotated[float, Field(ge=0)] | None = None
    output_usd_per_million: Annotated[float, Field(ge=0)] | None = None
    cached_input_usd_per_million: Annotated[float, Field(ge=0)] | None = None
    plans: Literal["anything", "tables"] = "anything"
    params: dict[str, Any] = {}


class Credential(Strict):
    secret: SecretStr
    hosts: CommaList
    header: str = "Authorization"
    prefix: str = "Bearer "
    workspaces: CommaList = ["default"]


class Smtp(Strict):
    host: str
    port: int = 587
    sender: str
    username: str | None = None
    password: SecretStr | None = None
    security: Literal["starttls", "tls", "none"] = "starttls"


class McpServer(Strict):
    command: list[str] | None = None
    env: dict[str, SecretStr] = {}
    url: str | None = None
    headers: dict[str, SecretStr] = {}
    workspaces: CommaList = ["default"]


class Settings(BaseSettings):
    model_config = SettingsConfigDict(
        env_prefix="PERDURE_", env_nested_delimiter="__", env_ignore_empty=True, hide_input_in_errors=True
    )

    openai_api_key: SecretStr | None = Field(None, validation_alias=AliasChoices("openai_api_key"))
    openai_base_url: str | None = Field(None, validation_alias=AliasChoices("openai_base_url"))
    model: str | None = None
    fallback_model: str | None = None
    reasoning_effort: ReasoningEffort | None = None
    context_tokens: WindowTokens | None = None
    call_timeout: PositiveFloat | None = None
    rpm: PositiveFloat | None = None
    tpm: PositiveFloat | None = None
    models: dict[str, ModelSettings] = {}
    budget: Budget = Budget()

    database_url: SecretStr | None = None
    home: Path | None = None
    pool_size: Annotated[int, Field(ge=2)] = 10

    worker_runs: PositiveInt = 64
    slice_seconds: PositiveFloat = 20
    heartbeat_seconds: PositiveFloat = 0.5
    lease_seconds: PositiveFloat = 3
    poll_seconds: PositiveFloat = 0.2
    batch_poll_seconds: PositiveFloat = 60
    backoff_seconds: PositiveFloat = 0.5
    drain_seconds: PositiveFloat = 120
    item_timeout: PositiveFloat = 6 * 3600
    tool_timeout: PositiveFloat = 120

    http_allow: CommaList = []
    credentials: dict[str, Credential] = {}
    connections: dict[str, ConnectionSettings] = {}
    smtp: Smtp | None = None
    searxng_url: str | None = None
    tools: CommaList = []  # of the workspace `default`
    workspace_tools: dict[str, CommaList] = {}
    mcp: dict[str, McpServer] = {}
    max_tool_result_bytes: PositiveInt = 10_000_000
    limits: FileLimits = FileLimits()
    ocr_model: str | None = None
    ocr_slots: Annotated[int, Field(ge=0, le=8)] = min(os.cpu_count() or 1, 8)

    max_request_bytes: PositiveInt = 100_000_000
    requests_per_minute: PositiveInt = 12_000
    webhook_secret: SecretStr | None = None  # of the workspace `default`
    webhook_secrets: dict[str, SecretStr] = {}
    retention_days: PositiveFloat | None = None
    log_level: Literal["debug", "info", "warning", "error"] = "info"

    @classmethod
    def settings_customise_sources(  # pyright: ignore[reportIncompatibleMethodOverride]
        cls, settings_cls: object, init_settings: object, env_settings: object, **_: object
    ) -> Any:
        return env_settings, init_settings

    @property
    def default_budget(self) -> Budget:
        return self.budget.over(DEFAULT_BUDGET)

    @property
    def webhook_secret_by_workspace(self) -> dict[str, SecretStr]:
        return ({"default": self.webhook_secret} if self.webhook_secret else {}) | self.webhook_secrets

    @cached_property
    def _secrets(self) -> list[str]:
        def walk(value: object) -> list[str]:
            if isinstance(value, SecretStr):
                return [value.get_secret_value()]
            return [found for part in value.values() for found in walk(part)] if isinstance(value, dict) else []

        # A very short value, such as the key "none" of a local server, would match ordinary words.
        passwords = [password for connection in self.connections.values() for password in connection.passwords]
        return [secret for secret in (*walk(self.model_dump()), *passwords) if len(secret) >= 8]

    def redact(self, value: object) -> Any:
        """The text or JSON value with every configured secret blanked, for what an outside server sent back."""
        if isinstance(value, str):
            for secret in self._secrets:
                value = value.replace(secret, "[secret]")
            return value
        if isinstance(value, dict):
            return {self.redact(name): self.redact(part) for name, part in value.items()}
        return [self.redact(part) for part in value] if isinstance(value, list) else value


def load_settings(overrides: Mapping[str, Any] | None = None) -> Settings:
    named = os.environ.get("PERDURE_CONFIG")
    path = Path(named or "perdure.toml")
    try:
        written = tomllib.loads(path.read_text("utf-8-sig")) if named or path.exists() else {}
        settings = Settings(**{name.lower().removeprefix("perdure_"): value for name, value in written.items()})
        if overrides:  # validated without the sources, since the environment would outrank them
            given = {name: getattr(settings, name) for name in settings.model_fields_set} | dict(overrides)
            BaseModel.__init__(settings, **given)
        return settings
    except (OSError, UnicodeError, tomllib.TOMLDecodeError, SettingsError) as error:
        raise Invalid(f"The settings in {path} or the environment cannot be read: {error}") from None
    except pydantic.ValidationError as error:
        raise Invalid(f"A setting in {path} or a PERDURE_* variable is wrong: {explain(error.errors())}") from None
