"""The screen's colours: dark, light, and the terminal's own for NO_COLOR."""

from textual.theme import Theme


def _theme(name: str, *, dark: bool, background: str, foreground: str, **colours: str) -> Theme:
    return Theme(
        name,
        dark=dark,
        background=background,
        surface=background,
        foreground=foreground,
        primary=colours["active"],
        success=colours["good"],
        warning=colours["wary"],
        error=colours["bad"],
        variables=colours,
    )


DARK = _theme(
    "dark",
    dark=True,
    background="#14171c",
    foreground="#d5dae2",
    faint="#8690a0",
    rule="#3a4250",
    band="#29313f",
    active="#6cb6ff",
    good="#74c990",
    wary="#e8bb62",
    bad="#f47f7f",
    human="#cba2f5",
)
LIGHT = _theme(
    "light",
    dark=False,
    background="#fbfbf9",
    foreground="#22272e",
    faint="#656d78",
    rule="#c3c8d0",
    band="#e1e8f2",
    active="#0b62c4",
    good="#1a7a3c",
    wary="#8f5f00",
    bad="#c4262e",
    human="#7b3fc4",
)
PLAIN = Theme(
    "plain",
    ansi=True,
    background="ansi_default",
    surface="ansi_default",
    foreground="ansi_default",
    primary="ansi_default",
    variables=dict.fromkeys(
        [*DARK.variables, "ansi-background", "ansi-foreground"], "ansi_default"
    ),
)
