"""Arguments that several tools share."""

from typing import Annotated, Any

from pydantic import BeforeValidator, Field, SkipValidation

from gauntlet.plan import jsonvalue
from gauntlet.plan.problems import Strict
from gauntlet.store.project import Aim


def _from_json_text(value: Any) -> Any:
    """Some clients send a nested argument as a JSON string."""
    try:
        return jsonvalue.loads(value.encode()) if isinstance(value, str) else value
    except (ValueError, RecursionError):
        return value


MaybeText = BeforeValidator(_from_json_text)
Offset = Annotated[int, Field(ge=0, lt=2**62, description="The `next_offset` of the page before.")]
Concurrency = Annotated[int | None, Field(ge=1, description="Most at once; 1 for plans that share fixed state.")]
WeaponIds = Annotated[list[str] | None, MaybeText, Field(description="Which weapons. Default: all.")]
WeaponsPath = Annotated[
    str | None, Field(description='A folder or file in the project, or "builtin". Default: .gauntlet/weapons.')
]


class OfRun(Strict):
    run_id: str = Field(description="From start_run.")


class OfWeapon(OfRun):
    weapon_id: str = Field(description="One of the run's weapons.")


class Aimed(Strict):
    url: str = Field(description="The service's base URL, such as http://127.0.0.1:8000. Loopback, or in allow_hosts.")
    # Checked further down, where a bad value is not echoed.
    user_headers: Annotated[SkipValidation[dict[str, dict[str, str]] | None], MaybeText] = Field(
        None, description='Headers for each user, such as {"alice": {"Authorization": "Bearer ..."}}.'
    )
    replicas: Annotated[list[str] | None, MaybeText] = Field(
        None, description="More base URLs of the same service. Racers are dealt across them and `url`."
    )

    @property
    def aim(self) -> Aim:
        return Aim(self.url, self.user_headers, self.replicas)
