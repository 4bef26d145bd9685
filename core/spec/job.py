"""The job format: what a caller submits, and the plan that a caller or the planner writes."""

from typing import Annotated, Any, Literal, Self

import pydantic
from pydantic import BaseModel, ConfigDict, Field, model_validator

from .errors import Invalid
from .jsons import MAX_NESTING, clean, too_deep
from .limits import check_encoding

MAX_PLAN_STEPS = 500
USUAL_CONCURRENCY, MAX_CONCURRENCY = 8, 1024
PAYMENT_OPTIONS = ("model", "escalate", "tier")  # of a step; only a person sets them
ANY_TOOL = "*"  # under a job's `tools`: each LangChain tool of the user's own graphs that has no entry
PLAIN_STRATEGY = "call"
LINKS = {"match": "match", "dedupe": "same_as"}  # the field that each of these strategies adds to its step

Name = Annotated[str, Field(pattern=r"^[A-Za-z_][A-Za-z0-9_-]{0,63}$")]
ThreadId = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9_.:@+=-]{0,199}$")]
Prose = Annotated[str, Field(min_length=1, max_length=50_000, pattern=r"\S")]
Seconds = Annotated[float, Field(gt=0, le=10 * 365 * 86_400)]
Count = Annotated[int, Field(ge=0, le=10**15)]
Tier = Literal["standard", "flex", "batch"]


def listed(value: object) -> Any:
    return [value] if isinstance(value, str) else value


def _one_complaint(value: object, check: pydantic.ValidatorFunctionWrapHandler) -> Any:
    try:
        return check(value)
    except pydantic.ValidationError:
        raise ValueError(f"it must be a whole number from 1 to {MAX_CONCURRENCY}, or auto") from None


Concurrency = Annotated[
    Annotated[int, Field(ge=1, le=MAX_CONCURRENCY)] | Literal["auto"], pydantic.WrapValidator(_one_complaint)
]
Lines = Annotated[list[Prose], pydantic.BeforeValidator(listed), Field(max_length=100)]


class Strict(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False, serialize_by_alias=True)

    def written(self) -> dict[str, Any]:
        """As a person would write it: JSON, with defaults left out."""
        return self.model_dump(mode="json", exclude_defaults=True)


def explain(errors: list[Any]) -> str:
    """Pydantic's errors as one sentence that names each place."""
    causes = []
    for error in errors[:8]:
        place = ".".join(str(part) for part in error["loc"] if part != "body")
        is_unknown = error["type"] in ("extra_forbidden", "unexpected_keyword_argument")  # of a model, or a dataclass
        cause = "unknown field" if is_unknown else error["msg"].removeprefix("Value error, ")
        if error["type"] == "literal_error":
            cause += f", not {str(error.get('input'))[:80]!r}"
        causes.append(f"{place}: {cause}" if place else cause)
    return "; ".join(causes)


def parse(model: type[Any], data: object) -> Any:
    try:
        return model.model_validate(data)
    except pydantic.ValidationError as error:
        raise Invalid(explain(error.errors())) from None


class OutputField(Strict):
    name: Annotated[str, Field(min_length=1, max_length=200)]
    type: Literal["string", "integer", "number", "boolean", "date", "list"] = "string"
    description: str | None = None
    choices: list[str | int | float] | str | None = None
    required: bool = False
    fields: list["OutputField"] | None = None
    evidence: bool | None = None  # outranks the step's
    adds_up: dict[str, str] | None = Field(
        default=None, description="If a list has a printed total: {its column: the field with that total}"
    )
    renamed_from: Annotated[str, Field(min_length=1, max_length=200)] | None = None  # its first name

    @property
    def as_first_named(self) -> dict[str, Any]:
        """What its cells are known by, so that a new name alone asks for nothing."""
        written = self.written()
        written["name"] = written.pop("renamed_from", self.name)
        return written

    @model_validator(mode="after")
    def _only_lists_nest(self) -> Self:
        if self.fields and self.type != "list":
            raise ValueError(f"field '{self.name}' has fields of its own, so its type must be list")
        return self


ModelName = Annotated[str, Field(min_length=1, max_length=500)]


class Escalation(Strict):
    model: ModelName
    share: Annotated[float, Field(gt=0, le=1)] | None = Field(default=None, description="Of the rows, by doubt.")
    when: Prose | None = Field(default=None, description="An expression over the first model's `output` and `cells`.")


class Step(Strict):
    id: Name
    action: Prose
    strategy: Annotated[str, Field(max_length=100)] = PLAIN_STRATEGY
    depends_on: Lines = []
    for_each: Prose | None = None
    over: Prose | None = None
    by: Prose | None = None
    against: Prose | None = None
    where: Prose | None = None
    show: Lines = []
    tool: str | None = None
    code: str | None = None
    args: dict[str, Any] = {}
    runtime_context: dict[str, Any] = {}
    configurable: dict[str, Any] = {}
    fallback_tool: str | None = None
    tools: Lines = []
    fields: Annotated[list[OutputField], Field(min_length=1, max_length=200)] | None = None
    output_schema: dict[str, Any] | None = Field(default=None, alias="schema")
    expected_output: Prose | None = None
    success_criteria: Lines = []
    checks: Lines = []
    judge: bool = False
    evidence: bool = False
    context: Literal["none", "summaries", "full"] | None = None
    confirm: bool = False
    reflect_after: bool = False
    batch: int = Field(default=1, ge=1, le=200)
    model: str | None = None
    escalate: ModelName | Escalation | None = None
    learn: bool = True
    tier: Tier | None = None
    max_attempts: int = Field(default=3, ge=1, le=20)
    timeout_seconds: Seconds | None = None
    max_turns: int = Field(default=25, ge=1, le=2000)
    on_failure: Literal["reflect", "continue", "ask", "abort"] = "reflect"
    roles: Annotated[Lines, Field(max_length=8)] = []
    rounds: int = Field(default=2, ge=0, le=10)
    width: int = Field(default=3, ge=1, le=8)
    depth: int = Field(default=3, ge=1, le=10)
    max_calls: int = Field(default=40, ge=3, le=1000)
    compare: Lines = []
    show_against: Lines = []
    candidates: int = Field(default=10, ge=1, le=50)
    one_to_one: bool = False

    @model_validator(mode="after")
    def _has_its_link(self) -> Self:
        if self.link and self.output_schema is None and all(each.name != self.link for each in self.fields or []):
            self.fields = [OutputField(name=self.link), *(self.fields or [])]
        return self

    @property
    def link(self) -> str | None:
        """The field that holds the key of another row."""
        return LINKS.get(self.strategy)

    @property
    def has_items(self) -> bool:
        """Whether it runs for each item or group, and not once."""
        return self.for_each is not None or self.by is not None

    @property
    def asks_model(self) -> bool:
        """Whether a model makes its result, from a prompt of Perdure's."""
        return not (self.tool or self.code)

    @property
    def reads_members(self) -> bool:
        """Whether its groups are shown the rows or files that their members came from."""
        return self.by is not None and bool(self.quotes or self.show)

    def wants_quote(self, field: OutputField) -> bool:
        return self.evidence if field.evidence is None else field.evidence

    @property
    def quotes(self) -> bool:
        """Whether any of its fields needs evidence."""
        return any(map(self.wants_quote, self.fields or []))

    @property
    def stronger_model(self) -> str | None:
        """No model makes a tool step's result, so none can make it better."""
        return None if self.tool or self.escalation is None else self.escalation.model

    @property
    def escalation(self) -> Escalation | None:
        return Escalation(model=self.escalate) if isinstance(self.escalate, str) else self.escalate

    @property
    def doubtful_share(self) -> float | None:
        """Of its rows, which go to the stronger model once all have an answer."""
        return self.escalate.share if isinstance(self.escalate, Escalation) else None

    @property
    def tests_of_output(self) -> list[str]:
        """The expressions that read an item's own result."""
        when = self.escalate.when if isinstance(self.escalate, Escalation) else None
        return [*self.checks, when] if when else self.checks

    @property
    def is_one_call(self) -> bool:
        """Only then can single cells, or the rest of a list, be asked for by themselves."""
        return self.strategy == PLAIN_STRATEGY

    @property
    def fills_rows(self) -> bool:
        """Whether one plain call gives each row its fields."""
        return self.is_one_call and bool(self.fields) and self.for_each is not None

    @property
    def learns(self) -> bool:
        return self.learn and self.fills_rows

    @property
    def most_attempts(self) -> int:
        return max(self.max_attempts, 2) if self.stronger_model else self.max_attempts

    def models(self, default: str | None) -> list[str | None]:
        return [self.model or default, *([self.stronger_model] if self.stronger_model else [])]

    @property
    def payment(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in PAYMENT_OPTIONS}

    @property
    def is_shaped(self) -> bool:
        """If not, the output is whatever its tool or code returns."""
        return not (self.tool or self.code) or bool(self.fields) or self.output_schema is not None

    @property
    def tool_names(self) -> list[str]:
        return [name for name in (self.tool, self.fallback_tool, *self.tools) if name]


class Plan(Strict):
    steps: Annotated[list[Step], Field(min_length=1, max_length=MAX_PLAN_STEPS)]
    result: str | None = None

    @property
    def code(self) -> set[str]:
        return {step.code for step in self.steps if step.code}

    def replacing(self, step_id: str, step: Step) -> "Plan":
        return Plan(steps=[step if old.id == step_id else old for old in self.steps], result=self.result)


class Input(Strict):
    items: list[Any] | None = None
    files: Annotated[list[str] | None, pydantic.BeforeValidator(listed)] = None
    rows: str | None = None
    sql: Prose | None = None
    thread: ThreadId | None = None  # the rows that the input of this name has there
    connection: Annotated[str, Field(min_length=1, max_length=200)] | None = None
    key: Annotated[str, Field(min_length=1)] | None = None
    sheet: str | None = None
    header: bool | None = None
    date_order: Literal["dmy", "mdy"] | None = None
    earliest_year: Annotated[int, Field(ge=1000, le=3000)] | None = None
    decimal: Literal[".", ","] | None = None
    encoding: Annotated[str, pydantic.AfterValidator(check_encoding)] | None = None

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if sum(source is not None for source in (self.items, self.files, self.rows, self.sql, self.thread)) != 1:
            raise ValueError(
                "an input takes exactly one of items, files and rows, or sql with a connection, or a thread"
            )
        if self.sql is not None and self.connection is None:
            raise ValueError("sql needs a connection")
        if self.connection is not None and not (self.sql or self.files or self.rows):
            raise ValueError("a connection is read with sql, files or rows")
        if self.rows is None and (self.sheet or self.date_order or self.decimal):
            raise ValueError("sheet, date_order and decimal apply only to rows")
        if self.rows is None and (self.header is not None or self.earliest_year):
            raise ValueError("header and earliest_year apply only to rows")
        if self.encoding and self.rows is None and self.files is None:
            raise ValueError("encoding applies only to files and rows")
        if self.key is not None and self.files is not None:
            raise ValueError("key does not apply to files, which are keyed by their names")
        return self

    @property
    def file_ids(self) -> list[str]:
        if self.connection is not None:
            return []
        return [self.rows] if self.rows is not None else self.files or []


class Probe(Strict):
    """A reading call and what its result must satisfy."""

    tool: str
    args: dict[str, Any] = {}
    checks: Lines = []


class Grant(Strict):
    approval: Literal["always", "never", "unattended"] = "always"
    reads: bool = False  # only for a LangChain tool that the user's own graph runs
    idempotent: bool = False
    verify: Probe | None = None
    credential: str | None = None
    allow: list[str] | None = None
    rpm: Annotated[float, Field(ge=0.01)] | None = None


class Budget(Strict):
    max_tokens: Count | None = None
    max_cost_usd: Annotated[float, Field(ge=0)] | None = None
    max_calls: Count | None = None
    max_steps: Count | None = None
    max_replans: Count | None = None
    max_seconds: Seconds | None = None
    degrade_at: Annotated[float, Field(gt=0, le=1)] | None = None

    def over(self, base: "Budget") -> "Budget":
        return base.model_copy(update=self.model_dump(exclude_none=True))


class Brief(Strict):
    """What the goal asks for, in terms that a result can be judged by."""

    deliverable: str | None = None
    success_criteria: list[str] = []
    constraints: list[str] = []
    plan: Plan | None = None  # written by code, for a goal that is one table


class Job(Strict):
    version: Literal[1] = 1
    thread_id: ThreadId | None = None
    goal: Prose
    deliverable: Prose | None = None
    success_criteria: Lines = []
    constraints: Lines = []
    inputs: Annotated[dict[Name, Input], Field(max_length=100)] = {}
    plan: Plan | None = None
    tools: dict[str, Annotated[Grant, pydantic.BeforeValidator(lambda grant: grant or {})]] = {}
    budget: Budget = Budget()
    concurrency: Concurrency = USUAL_CONCURRENCY
    model: str | None = None
    tier: Tier = "standard"
    approve_plan: bool = False
    pilot: Annotated[int, Field(ge=1, le=1000)] | None = None
    approval_timeout_seconds: Seconds | None = None
    requires: Annotated[list[Probe], Field(max_length=50)] = []
    webhook_url: Annotated[str, Field(pattern=r"^https?://", max_length=2000)] | None = None
    memory: bool = True
    metadata: dict[str, Any] = {}

    @property
    def brief(self) -> Brief:
        return Brief(deliverable=self.deliverable, success_criteria=self.success_criteria, constraints=self.constraints)


def read_job(request: dict[str, Any]) -> Job:
    if too_deep(request):
        raise Invalid(f"The job nests more than {MAX_NESTING} levels deep.")
    try:
        return parse(Job, clean(request))
    except Invalid as error:
        raise Invalid(f"The job is invalid: {error}.", "invalid_job") from None
