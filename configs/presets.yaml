# Named sets that a config can change or add to.

refine:
  styles:
    concise: {hint: Be concise., temperature: 0}
    creative: {hint: Be creative., temperature: 0.9, top_p: 0.95}
    thorough: {hint: Be thorough., temperature: 0.6, top_p: 0.95}
  presets:
    answer:
      agreement: answer
      rubric:
        correct: It is accurate and invents nothing.
        complete: It does all that was asked, in the form that was asked for.
    summary:
      candidates: 2
      rubric:
        faithful: It says nothing that the source does not.
        complete: It keeps the main points.
        brief: It is much shorter than the source, and no longer than was asked.
    draft:
      rubric:
        complete: It does all that was asked, and invents no facts.
        clear: It is well ordered and easy to read.
        tone: Its tone suits the reader and the purpose.
    classify: {hints: false, agreement: answer}
    extract: {hints: false, agreement: answer}
    calculate: {hints: false, agreement: number}
    social:
      rubric: &post
        relevant: It says what was asked, and invents no facts.
        engaging: Its first words make a reader go on.
        ready: It can be posted as it is, with no preamble or placeholder.
    social-x: {checks: [max_chars: 280], rubric: *post}
    social-bluesky: {checks: [max_chars: 300], rubric: *post}
    social-mastodon: {checks: [max_chars: 500], rubric: *post}
    social-threads: {checks: [max_chars: 500], rubric: *post}
    social-instagram: {checks: [max_chars: 2200], rubric: *post}
    social-linkedin: {checks: [max_chars: 3000], rubric: *post}
  kinds:
    {classify: classify, summarise: summary, note: draft, email: draft, format: draft}
  models:
    "*smollm2?360m*": {self_scoring: false, agreement: false, show_draft: false}

subagents:
  types:
    explore: {role: helper, instructions: Find what is asked for and say where it is. Do not judge or change it.}
    data-query: {role: helper, instructions: Get the figures that are asked for and name the source of each.}
    plan: {instructions: Work out the steps and their risks. Do not carry them out.}
    review: {instructions: Look for faults. Give the worst first and say where each is.}
    verify: {instructions: Try to prove the claim wrong. Accept it only on what you have seen yourself.}
    general: {read_only: false}

router:
  strong:
    high_value: {tier: frontier}
