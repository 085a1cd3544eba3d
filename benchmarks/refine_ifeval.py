"""IFEval's constraints as Tuppence's checks."""

import re
from typing import Any

from langdetect import DetectorFactory, LangDetectException, detect, detector_factory

from tuppence.checks.custom import CustomCheck, in_this_process
from tuppence.checks.decorator import check
from tuppence.checks.functions import CheckFunction
from tuppence.core.messages import Json

DetectorFactory.seed = 0
detector_factory.init_factory()  # Now, since checks run in threads and this is not safe in two at once.

LANGUAGES = {
    "ar": "Arabic",
    "bg": "Bulgarian",
    "bn": "Bengali",
    "de": "German",
    "en": "English",
    "fa": "Persian",
    "fi": "Finnish",
    "gu": "Gujarati",
    "hi": "Hindi",
    "it": "Italian",
    "kn": "Kannada",
    "ko": "Korean",
    "mr": "Marathi",
    "ne": "Nepali",
    "pa": "Punjabi",
    "pt": "Portuguese",
    "ru": "Russian",
    "sw": "Swahili",
    "ta": "Tamil",
    "te": "Telugu",
    "th": "Thai",
    "ur": "Urdu",
    "vi": "Vietnamese",
}


def _language_check(code: str) -> CustomCheck:
    @check(name=f"language_{code}")
    def in_language(text: str) -> bool | str:
        try:
            return detect(text) == code or "The answer is in the wrong language."
        except LangDetectException:
            return True  # As IFEval has it.

    return in_this_process(CheckFunction(in_language))


CUSTOM = {custom.name: custom for custom in map(_language_check, LANGUAGES)}


def _bound(relation: str, number: int) -> Json:
    return {"min": number} if relation == "at least" else {"max": number - 1}


def _pattern(pattern: str, description: str, **bounds: int) -> Json:
    return {"type": "pattern", "pattern": pattern, "description": description, **bounds}


def _parts(divider: str, number: int) -> str:
    """Exactly `number` parts that are not blank, with at most one divider before and one after."""
    part = rf"\s*+(?:(?!{divider})[\s\S])++"
    return rf"\A(?:{divider})?{part}(?:{divider}{part}){{{number - 1}}}(?:{divider})?\Z"


def translate(kind: str, args: dict[str, Any]) -> list[Json]:
    """The checks that together stand for one constraint."""
    match kind.partition(":")[2]:
        case "capital_word_frequency":
            relation, number = args["capital_relation"], args["capital_frequency"]
            said = f"Use {relation} {number} words in all capital letters."
            return [_pattern(r"(?<![\w-])\p{Lu}[\p{Lu}\d-]*(?![\w-])", said, **_bound(relation, number))]
        case "english_capital":
            said = "WRITE IN CAPITAL LETTERS ONLY."
            return [_pattern(r"\A(?=[\s\S]*\p{Lu})\P{Ll}*\Z", said), {"python": "language_en"}]
        case "english_lowercase":
            said = "Write in lowercase letters only."
            return [_pattern(r"\A(?=[\s\S]*\p{Ll})\P{Lu}*\Z", said), {"python": "language_en"}]
        case "repeat_prompt":
            return [{"starts_with": args["prompt_to_repeat"]}]
        case "two_responses":
            different = r"(?!\A([\s\S]+?)\s*\*{6}\s*\1\Z)"
            return [_pattern(different + _parts(r"\*{6}", 2), "Give two answers, separated by ******.")]
        case "number_placeholders":
            number = args["num_placeholders"]
            return [
                _pattern(r"\[.*?\]", f"Use at least {number} placeholders in [square brackets].", min=number)
            ]
        case "postscript":
            marker = args["postscript_marker"]
            pattern = r"(?i)p\.\s?p\.\s?s" if marker == "P.P.S" else r"(?i)p\.\s?s\."
            return [_pattern(pattern, f"End with a postscript that starts with {marker}")]
        case "constrained_response":
            said = 'Say "My answer is yes.", "My answer is no." or "My answer is maybe."'
            return [_pattern(r"My answer is (?:yes|no|maybe)\.", said)]
        case "json_format":
            return [{"type": "json"}]
        case "multiple_sections":
            word, number = args["section_spliter"], args["num_sections"]
            said = f"Write {number} sections, headed {word} 1, {word} 2 and so on."
            return [_pattern(rf"{re.escape(word)}\s?\d+", said, min=number)]
        case "number_bullet_lists":
            number = args["num_bullets"]
            said = f"Write exactly {number} bullet points, each starting with *."
            return [_pattern(r"(?m)^\s*(?:\*[^*]|-).*$", said, min=number, max=number)]
        case "number_highlighted_sections":
            number = args["num_highlights"]
            said = f"Highlight at least {number} phrases with *asterisks*."
            return [
                _pattern(
                    r"\*\* *[^\s*][^\n*]*\*\*|\* *[^\s*][^\n*]*\*|\* +\*(*SKIP)(*FAIL)", said, min=number
                )
            ]
        case "title":
            return [
                _pattern(
                    r"<<[^\n]*[^\s<>][^\n]*>>", "Include a title in double angle brackets, as in <<title>>."
                )
            ]
        case "existence":
            return [{"contains": args["keywords"]}]
        case "forbidden_words":
            return [{"not_contains": args["forbidden_words"], "whole_words": True}]
        case "frequency":
            return [{"contains": args["keyword"].strip(), **_bound(args["relation"], args["frequency"])}]
        case "letter_frequency":
            return [{"contains": args["letter"], **_bound(args["let_relation"], args["let_frequency"])}]
        case "response_language":
            code = args["language"]
            return [{"python": f"language_{code}", "description": f"Write in {LANGUAGES[code]} only."}]
        case "nth_paragraph_first_word":
            number, nth, word = args["num_paragraphs"], args["nth_paragraph"], args["first_word"]
            pattern = rf"(?i)\A(?>[\s\S]*?\n\n){{{nth - 1}}}[\"']*{re.escape(word)}(?![^\s.,?!'\"])"
            return [
                {"type": "length", "unit": "paragraphs", "min": number, "max": number},
                _pattern(pattern, f'Start paragraph {nth} with the word "{word}".'),
            ]
        case "number_paragraphs":
            number = args["num_paragraphs"]
            return [
                _pattern(_parts(r"\*{3}", number), f"Write exactly {number} paragraphs, separated by ***.")
            ]
        case "number_sentences":
            return [
                {"type": "length", "unit": "sentences", **_bound(args["relation"], args["num_sentences"])}
            ]
        case "number_words":
            return [{"type": "length", "unit": "words", **_bound(args["relation"], args["num_words"])}]
        case "no_comma":
            return [{"not_contains": ",", "description": "Do not use commas."}]
        case "end_checker":
            phrase = args["end_phrase"].strip()
            return [_pattern(rf'(?i){re.escape(phrase)}"*\Z', f'End with "{phrase}"')]
        case "quotation":
            return [_pattern(r'\A"[\s\S]*"\Z', "Put the whole answer in double quotation marks.")]
    raise ValueError(f"There is no translation for the constraint {kind}.")
