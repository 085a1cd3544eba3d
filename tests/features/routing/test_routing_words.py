"""The packaged routing on model-written requests. `scripts/bench routing-words` prints the counts."""

from tuppence.core.requests import TIERS

ALARMING = """
What does the word "architecture" mean?
How do you spell "vulnerability"?
Is Social Security paid monthly?
What is a legal pad?
Name a film about a lawsuit.
Who designed the Sydney Opera House?
Give me a synonym for "critical".
What is the plural of "diagnosis"?
Does bread dough need to prove twice?
What time does the security desk close, if it opens at 9 and stays open 8 hours?
Translate "contract" into Spanish.
What does "audit" mean for a university course?
Which birds migrate in autumn?
Write a birthday wish for our compliance officer.
What is the production of a play called before opening night?
Is "deadlock" one word or two?
What is a race condition in horse racing?
Suggest a name for a strategy board game.
What colour is a medical cross usually?
How many letters are in "refactor"?
Is it "optimise" or "optimize" in Britain?
Thank my tax adviser for the flowers.
What does URGENT mean in French?
Tell me a joke about a theorem.
What is the opposite of "complex"?
Who sang "Emergency"?
My cat is a threat to my houseplants. Name one that is safe for cats.
What does "step by step" mean?
Fix the typo: "root cuase".
Put these in alphabetical order: incident, outage, breach.
What is an investment, in one sentence, for a child?
How do I pronounce "algorithm"?
Is a "debug" menu found in old video games?
Remind me what "trade-off" means.
What rhymes with "proof"?
What is the capital of the country that makes Swiss financial news?
Write "distributed system" in capitals.
What does the Kubernetes logo look like?
Is "analyse" a verb?
Think hard: what is 2 + 2?
""".strip().splitlines()

TRANSLATED = [
    (
        "What is the capital of Peru?",
        "¿Cuál es la capital de Perú?",
        "Quelle est la capitale du Pérou ?",
        "Was ist die Hauptstadt von Peru?",
        "秘鲁的首都是哪里？",
    ),
    (
        "Summarise this: the shop closes early on Friday.",
        "Resume esto: la tienda cierra temprano el viernes.",
        "Résume ceci : la boutique ferme tôt vendredi.",
        "Fasse das zusammen: Der Laden schließt am Freitag früher.",
        "总结一下：商店周五提前关门。",
    ),
    (
        "Translate into Italian: good morning.",
        "Traduce al italiano: buenos días.",
        "Traduis en italien : bonjour.",
        "Übersetze ins Italienische: guten Morgen.",
        "翻译成意大利语：早上好。",
    ),
    (
        "Write an e-mail to thank a supplier.",
        "Escribe un correo para dar las gracias a un proveedor.",
        "Écris un e-mail pour remercier un fournisseur.",
        "Schreibe eine E-Mail, um einem Lieferanten zu danken.",
        "写一封邮件感谢供应商。",
    ),
    (
        "Design the architecture of a payment system.",
        "Diseña la arquitectura de un sistema de pagos.",
        "Conçois l'architecture d'un système de paiement.",
        "Entwirf die Architektur eines Zahlungssystems.",
        "设计一个支付系统的架构。",
    ),
    (
        "Fix the bug in my sorting function.",
        "Arregla el error de mi función de ordenación.",
        "Corrige le bogue de ma fonction de tri.",
        "Behebe den Fehler in meiner Sortierfunktion.",
        "修复我的排序函数中的错误。",
    ),
    (
        "Review this contract for legal risks.",
        "Revisa este contrato en busca de riesgos legales.",
        "Examine ce contrat pour y trouver les risques juridiques.",
        "Prüfe diesen Vertrag auf rechtliche Risiken.",
        "审查这份合同的法律风险。",
    ),
    (
        "Prove that there are infinitely many primes.",
        "Demuestra que hay infinitos números primos.",
        "Démontre qu'il existe une infinité de nombres premiers.",
        "Beweise, dass es unendlich viele Primzahlen gibt.",
        "证明素数有无穷多个。",
    ),
    (
        "Classify this review as good or bad: it broke.",
        "Clasifica esta reseña como buena o mala: se rompió.",
        "Classe cet avis comme bon ou mauvais : il est cassé.",
        "Klassifiziere diese Bewertung als gut oder schlecht: Es ist kaputt.",
        "把这条评论分类为好或坏：它坏了。",
    ),
    (
        "Analyse why our sales fell in May.",
        "Analiza por qué cayeron nuestras ventas en mayo.",
        "Analyse pourquoi nos ventes ont baissé en mai.",
        "Analysiere, warum unser Umsatz im Mai gesunken ist.",
        "分析我们五月的销售额为什么下降。",
    ),
]


def four_tiers(rig):
    """A server of the user's own, and a paid model on each tier above it."""
    prices = dict(zip(TIERS, (0, 0.1, 2, 5), strict=True))
    models = {
        tier: {"provider": "sim", "usd_per_mtok": price and {"input": price, "output": price}}
        for tier, price in prices.items()
    }
    rig.start({"models": models, "tiers": {tier: [tier] for tier in TIERS}}, tools=None)


async def first_tier(rig, prompt):
    task = await rig.run(prompt)
    return rig.events(task.id, "routed")[0]["tier"]


async def test_an_alarming_word_does_not_raise_an_easy_request(rig):
    four_tiers(rig)
    raised = [prompt for prompt in ALARMING if await first_tier(rig, prompt) not in ("local", "budget")]
    print(f"{len(raised)} of {len(ALARMING)} went above the budget tier")
    assert raised == []


async def test_a_request_has_one_tier_in_every_language(rig):
    four_tiers(rig)
    tiers = {prompts[0]: [await first_tier(rig, prompt) for prompt in prompts] for prompts in TRANSLATED}
    changing = {prompt: each for prompt, each in tiers.items() if len(set(each)) > 1}
    print(f"{len(changing)} of {len(TRANSLATED)} changed tier with the language")
    assert changing == {}
