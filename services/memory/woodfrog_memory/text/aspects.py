"""Whether a statement tells of a change, and of which side of a life. The words are English."""

import re

_CHANGE = re.compile(
    r"\b(?:now|nowadays|these days|any ?more|no longer|instead|again|rather|actually|finally"
    r"|going forward|from (?:next|today|tomorrow)|used to|new|back (?:to|in)"
    r"|(?:chang|switch|swapp?|replac|updat|mov|relocat|transferr?|increas|decreas|rais|lower"
    r"|reduc|doubl|halv|stopp?|dropp?|discontinu|resum|postpon|reschedul|renam)(?:e|e?s|ed|ing)?"
    r"|started|begins|began|became|joined|left|quit|ended|sold|bought|cancell?ed|cut"
    r"|retired|resigned|promoted|hired|fired|laid off"
    r"|(?:gave|given) up|(?:went|gone|goes|is|are) (?:up|down|off))\b"
)
_ASPECTS = {
    "home": r"liv(?:e|es|ed|ing)|resid\w+|based|mov(?:e|es|ed|ing)|relocat\w+|\w*migrated|settled"
    r"|rent\w*|lease|address|home|house|flat|apartment|place|neighbou?rhood",
    "job": r"work(?:s|ed|ing)?|job|role|position|post|career|\w*employ\w+|hired|fired|laid off"
    r"|promot\w+|retire\w*|resign\w+|quit|joined|offer|notice|freelanc\w+|manage[sr]|boss"
    r"|reports to|head of|teach\w*|(?:is|am|i'm|as)(?: now)? an?",
    "dose": r"[\d.]* ?(?:mg|mcg|μg|ml|iu)|(?:milli|micro)grams?|units|dos(?:e|es|age)|tablets?"
    r"|pills?|puffs?|medic(?:ine|ation)s?|prescri\w+|taper\w*|takes|taking",
    "preference": r"prefer\w*|favou?rite|likes?|loves?|enjoys?|wants?|rather|dislikes?|hates?"
    r"|please|ask(?:s|ed)|switched|usual|always|only",
}
_PATTERNS = {name: re.compile(rf"\b(?:{words})\b") for name, words in _ASPECTS.items()}


def tells_of_change(text: str) -> bool:
    return bool(_CHANGE.search(text.casefold()))


def of(text: str) -> set[str]:
    text = text.casefold()
    return {name for name, pattern in _PATTERNS.items() if pattern.search(text)}
