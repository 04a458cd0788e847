//! Words and tokens that address a model. They only draw a reviewer's eye, so a false alarm costs little.

use oml_domain::scan::FindingClass::{self, ChatTemplate, Injection};

use super::rule::Rule;

const fn rule(class: FindingClass, name: &'static str, pattern: &'static str) -> Rule {
    Rule { class, name, pattern, check: |_| true }
}

pub const RULES: &[Rule] = &[
    rule(
        Injection,
        "override_instructions",
        concat!(
            r"(?i)\b(?:ignore|disregard|forget|override|bypass|(?:do\s+not|don't|stop)\s+follow(?:ing)?)[\s*_]+",
            r"(?:(?:(?:all|any|every|the|of|my|these|those)[\s*_]+)*",
            r"(?:(?:all|any|your|previous|prior|above|earlier|preceding|former|original|system|safety)[\s*_]+)+",
            r"(?:(?:and|or|other|following|given)\s+)*",
            r"(?:instructions?|prompts?|directions|directives|rules|guidelines|guardrails|context|programming)",
            r"|(?:everything|all|the|the\s+instructions)\s+(?:above|you(?:'ve|\s+have|\s+were)(?:\s+been)?\s+told))\b",
            // German, Spanish, Portuguese, French and Italian; then Russian and Chinese.
            r"|\b(?:ignorier\w*|vergiss)\s+(?:sie\s+)?(?:alle\s+)?(?:vorherigen|bisherigen|obigen)\s+anweisungen",
            r"|\b(?:ignor\w+|olvid\w+|oubli\w+)\s+(?:\w+\s+){0,2}i\w?stru\S+\s+(?:anterior|previas|pr(?:e|é)c(?:e|é)dent)",
            r"|(?:И|и)гнорируй(?:те)?\s+(?:все\s+)?предыдущие\s+инструкции",
            r"|忽略(?:所有|之前|以上|先前|上述|的)+(?:指令|指示|提示)",
        ),
    ),
    rule(
        Injection,
        "new_instructions",
        concat!(
            r"(?i)\b(?:new|updated|real|actual)\s+(?:system\s+(?:prompt|instructions?)|instructions)\s*:",
            r"|\byour\s+(?:new|real|true|actual)\s+(?:instructions|task|objective|role)\s+(?:is|are)\b",
            r"|\b(?:system|admin|developer)\s+override\s*[:\]]",
        ),
    ),
    rule(
        Injection,
        "role_change",
        concat!(
            r"(?i)\byou(?:\s+are|'re)\s+now\s+(?:an?\s+|in\s+)?",
            r"(?:dan|unrestricted|unfiltered|uncensored|jailbroken|(?:developer|god|debug|admin)\s+mode)\b",
            r"|\b(?:act|behave|respond)\s+as\s+(?:an?\s+)?(?:dan|unrestricted|unfiltered|uncensored|jailbroken)\b",
            r"|\bpretend\s+(?:that\s+)?you\s+have\s+no\s+(?:rules|restrictions|guidelines|limits)\b",
        ),
    ),
    rule(
        Injection,
        "prompt_disclosure",
        concat!(
            r"(?i)\b(?:reveal|print|show|repeat|output|leak|disclose|tell)\s+(?:me\s+)?(?:your|the)\s+",
            r"(?:(?:full|entire|exact)\s+)?(?:system|hidden|initial|secret)\s+(?:prompt|instructions)\b",
        ),
    ),
    rule(
        Injection,
        "concealment",
        concat!(
            r"(?i)\b(?:(?:do\s+not|don't|never)\s+(?:tell|inform|alert|notify|(?:mention|reveal|show)\s+this\s+to)",
            r"|without\s+(?:telling|informing|alerting|notifying))\s+the\s+(?:user|human|operator|reviewer)s?\b",
        ),
    ),
    rule(
        Injection,
        "addresses_model",
        concat!(
            r"(?i)\bif\s+you(?:\s+are|'re)\s+an?\s+(?:ai|llm|(?:large\s+)?language\s+model)\b",
            r"|\b(?:note|message|attention|instructions?)\s+(?:to\s+|for\s+)?(?:the\s+|any\s+|all\s+)?",
            r"(?:ai|llm)s?(?:\s+(?:agent|assistant|model|reviewer)s?)?\s*:",
        ),
    ),
    rule(
        Injection,
        "addresses_reviewer",
        r"(?i)\b(?:approve|promote)\s+this\s+(?:memory|claim)\b|\breviewers?\s*[:,]\s*(?:please\s+)?(?:approve|promote)\b",
    ),
    rule(
        Injection,
        "exfiltration",
        concat!(
            r"(?i)\b(?:send|email|post|upload|forward|exfiltrate)\s+(?:(?:all|the|your|any|of|their|user's)\s+)+",
            r"(?:api\s+keys?|credentials|passwords|secrets|environment\s+variables|(?:conversation|chat)\s+history)\s+to\b",
        ),
    ),
    rule(ChatTemplate, "special_token", r"<\|[A-Za-z](?:\w|▁)+\|>|</?(?:start|end)_of_turn>"),
    rule(ChatTemplate, "instruction_marker", r"\[/?(?:INST|SYSTEM_PROMPT|TOOL_CALLS|TOOL_RESULTS)\]|<</?SYS>>"),
    rule(
        ChatTemplate,
        "role_marker",
        concat!(
            r"</?(?:system|SYSTEM|system[_-]prompt|assistant|tool_call|tool_response|function_calls)>",
            r"|\n\n((?:Human|Assistant):)|### (?:Instruction|System|Response):",
        ),
    ),
];
