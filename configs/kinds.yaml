# Kinds of task: their limits, their tier, and the keywords by which one is guessed.
#
# Each line of keywords has the same notions in one language: English, Chinese, Spanish, French, German, Portuguese,
# Italian, Japanese and Russian. A request in any other is `general`. Add a notion in all of them or in none.

kinds:                      # kinds of task, by name
  simple:
    {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true, keywords: [
      hello, translate, define, definition of, meaning of, capital of, synonym, spell,
      你好, 翻译, 译成, 的定义, 的含义, 首都, 同义词, 近义词, 拼写,
      hola, traduce, traduzca, traducir, tradúceme, definición de, significado de, capital de, sinónimo, deletrea,
      bonjour, traduis, traduisez, traduire, définis, définition de, signification de, capitale d, capitale de,
        capitale du, synonyme, épelle,
      hallo, übersetze, übersetzen, übersetz, definiere, definition von, bedeutung von, hauptstadt, buchstabiere,
      olá, traduza, traduzir, defina, definição de, capital da, capital do, sinônimo, soletre,
      ciao, traduci, tradurre, definisci, definizione di, significato di, capitale di, capitale del, capitale della,
        capitale dell, sinonimo,
      こんにちは, 翻訳, 訳して, 定義して, の意味, 同義語, 類義語,
      привет, переведи, перевести, определение слова, значение слова, столиц, синоним]}
  internal: {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true}
  classify:
    {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true, keywords: [
      classify, categorise, categorize, sentiment, which category, spam or,
      分类, 归类, 情感, 哪个类别, 垃圾邮件还是,
      clasifica, clasifique, clasificar, categoriza, sentimiento, qué categoría, spam o,
      classe ce, classe cet, classe cette, classez, classifie, catégorise, quelle catégorie, spam ou,
      klassifiziere, klassifizieren, kategorisiere, stimmung, welche kategorie, spam oder,
      classifique, classificar, sentimento, qual categoria,
      classifica, classificare, categorizza, quale categoria,
      分類, 感情, どのカテゴリ,
      классифицируй, тональност, какая категория, спам или]}
  note:
    {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true, keywords: [
      jot down, make a note, take a note, note that, meeting notes,
      笔记, 记下, 会议记录, 会议纪要,
      anota, toma nota, notas de la reunión,
      note que, prends note, notes de réunion,
      notiere, besprechungsnotizen,
      anote, notas da reunião,
      annota, prendi nota, appunti della riunione,
      メモして, 議事録,
      запиши, заметки]}
  summarise:
    {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true, keywords: [
      summarise, summarize, summary, "tl;dr", tldr, recap, sum up, key points, summarise this, summarize this,
      总结, 摘要, 概括, 要点,
      resumen, resumir, resúmeme, resume el, resume la, resume los, resume este, resume esta, resume esto, resume en,
        resume lo, puntos clave,
      résume, résumez, résumer, un résumé, points clés,
      fasse, fass, zusammenfassen, zusammenfassung, kernpunkte,
      resuma, resumo, pontos principais,
      riassumi, riassumere, riassunto, punti chiave,
      要約, まとめて,
      резюмируй, перескажи, суммируй, краткое содержание, кратко изложи]}
  self-knowledge:
    {max_steps: 3, budget_usd: 0.10, default_tier: local, text: true, keywords: [
      who are you, what are you, what can you do, your name,
      你是谁, 你能做什么, 你叫什么,
      quién eres, qué puedes hacer, cómo te llamas,
      qui es-tu, qui êtes-vous, que peux-tu faire, ton nom,
      wer bist du, was kannst du, wie heißt du,
      quem é você, o que você pode fazer, seu nome,
      chi sei, cosa puoi fare, come ti chiami,
      あなたは誰, 何ができ, あなたの名前,
      кто ты, что ты умеешь, как тебя зовут]}
  email:
    {max_steps: 5, budget_usd: 0.20, default_tier: local, text: true, keywords: [
      email, e-mail, draft a reply, draft an email, write an email, write a reply, cover letter,
      邮件, 起草回复, 写一封回复, 求职信,
      correo, redacta una respuesta, escribe una respuesta, carta de presentación,
      courriel, un mail, rédige une réponse, écris une réponse, lettre de motivation,
      eine mail, schreibe eine antwort, entwirf eine antwort, anschreiben,
      redija uma resposta, escreva uma resposta, carta de apresentação,
      una mail, scrivi una risposta, lettera di presentazione,
      メール, 返信を,
      письмо, напиши ответ]}
  format:
    {max_steps: 5, budget_usd: 0.20, default_tier: local, text: true, keywords: [
      reformat, rewrite, rephrase, proofread, format this, as a table, as json, bullet points,
      润色, 改写, 重写, 校对, 成表格, 为表格, 格式化,
      reescribe, reformula, formatea, corrige la ortografía, como tabla, como una tabla, como json, viñetas,
      réécris, réécrivez, reformule, reformulez, reformate, relis, forme de tableau, en json, à puces,
      umschreiben, formuliere, umformulieren, formatiere, korrektur, als tabelle, als json, stichpunkte,
      reescreva, formate, como tabela, em tópicos,
      riscrivi, riformula, formatta, rileggi, come tabella, come json, elenco puntato,
      書き直, 言い換え, 校正, 表形式, 箇条書き,
      перепиши, перефразируй, отформатируй, вычитай, в виде таблицы]}
  tool:
    {max_steps: 5, budget_usd: 0.30, default_tier: budget, keywords: [
      email the, e-mail the, send an email, send the, read the file, open the file, list the files, run the command,
        in stock, my inbox,
      发邮件, 读取文件, 打开文件, 列出文件, 运行命令, 库存, 收件箱,
      envía un correo, envía el, lee el archivo, abre el archivo, ejecuta el comando, en stock, bandeja de entrada,
      envoie un e-mail, envoie le, lis le fichier, ouvre le fichier, exécute la commande, boîte de réception,
      sende eine e-mail, lies die datei, öffne die datei, auf lager, posteingang,
      envie um e-mail, leia o arquivo, abra o arquivo, em estoque, caixa de entrada,
      invia una e-mail, leggi il file, apri il file, in magazzino, posta in arrivo,
      メールを送, ファイルを読, ファイルを開, 在庫, 受信トレイ,
      отправь письмо, прочитай файл, открой файл, в наличии, входящие]}
  search:
    {max_steps: 5, budget_usd: 0.30, default_tier: budget, keywords: [
      search, grep, search for, look up, look for, find all,
      搜索, 查找, busca, busque, cherche, recherche, suche, pesquise, procure, cerca il, cerca la, 検索, найди]}
  medium:
    {max_steps: 15, budget_usd: 0.50, default_tier: standard, keywords: [
      analyse, analyze, compare, refactor, implement, debug, code review, write a function, write tests, fix the bug,
      分析, 比较, 对比, 重构, 实现, 调试,
      analiza, compara, refactoriza, implementa, depura,
      analysez, comparez, refactorise, implémente, débogue,
      analysiere, vergleiche, refaktoriere, implementiere, debugge,
      analise, refatore, implemente, depure,
      analizza, confronta, rifattorizza,
      比較, リファクタ, 実装, デバッグ,
      проанализируй, сравни, рефактор, реализуй, отладь]}
  hard:
    {max_steps: 20, budget_usd: 1.00, default_tier: frontier, effort: medium, keywords: [
      prove, architecture, root cause, design a system, security audit, in depth, race condition, migration plan,
      证明, 架构, 根本原因, 安全审计,
      demuestra, arquitectura, causa raíz, auditoría de seguridad,
      démontre, prouve, cause racine, audit de sécurité,
      beweise, architektur, grundursache, sicherheitsaudit,
      demonstre, arquitetura, causa raiz, auditoria de segurança,
      dimostra, architettura, causa principale, audit di sicurezza,
      証明, アーキテクチャ, セキュリティ監査,
      докажи, архитектур, первопричин, аудит безопасности]}
  general: {max_steps: 15, budget_usd: 0.30, default_tier: budget}   # anything unmatched

action_words:               # with one of these in its prompt, a task that is guessed to be of a text kind keeps its tools
  [send, save, store, delete, remove, rename, forward, upload, download, fetch, run, execute, book, schedule,
   folder, directory, repo, repository, to a file, into a file, in a file,
   发送, 保存, 删除, 转发, 上传, 下载, 运行, 执行, 预订, 安排, 文件夹, 目录,
   envía, envíalo, guarda, guárdalo, elimina, borra, reenvía, descarga, ejecuta, reserva, carpeta, en un archivo,
   envoie, enregistre, supprime, transfère, télécharge, exécute, réserve, dossier, dans un fichier,
   sende, schicke, speichere, lösche, hochladen, herunterladen, ausführen, buche, ordner, verzeichnis, in eine datei,
   envie, salve, exclua, apague, encaminhe, baixe, em um arquivo,
   invia, salva, cancella, inoltra, scarica, esegui, prenota, cartella, in un file,
   送信, 送って, 削除, 転送, アップロード, ダウンロード, 実行, 予約, フォルダ,
   отправь, сохрани, удали, перешли, загрузи, скачай, запусти, забронируй, папк, в файл]
