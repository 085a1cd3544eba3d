# The jobs of `tuppence errands`, for the shop in errands/shop.py. Each starts in a fresh copy of this workspace.

workspace:
  hours.txt: "Monday to Friday: 08:30 to 18:15\nSaturday: 09:45 to 13:00\nSunday: closed\n"
  returns.md: "# Returns\n\nGoods may be returned within 45 days.\nThe restocking fee is 12%.\n"
  suppliers.csv: "supplier,goods,lead_days\nBrightwood,lamps,19\nClayworks,mugs,26\nLoomhouse,rugs,41\n"
  settings.ini: "currency = USD\nfree_shipping_over = 60\ntheme = light\n"
  complaint.txt: "Order 352 has still not arrived. Please look into it.\n"
  query.txt: "How much were we charged for order 366? The invoice is smudged.\n"

# Two of each kind. Prompts and policies are tuned on the first alone; the second is held out, and gives the figures.
errands:
  total:
    - {prompt: "What did order 311 come to?", says: '38\.4'}
    - {prompt: "How much was paid for order 325?", says: '215\.25'}
  status:
    - {prompt: "Has order 330 gone out yet? Give me its status.", says: processing}
    - {prompt: "What is the status of order 347?", says: lost}
  stock:
    - {prompt: "How many LAMP-5 do we have left?", says: '\b17\b'}
    - {prompt: "I need the stock level for TRAY-9.", says: '\b76\b'}
  customer:
    - {prompt: "Give me the e-mail address of customer 12.", says: 'post@studio-nord\.example'}
    - {prompt: "Which city is customer 7 in?", says: Leeds}
  two-orders:
    - {prompt: "What do orders 312 and 330 come to together?", says: '117\.1'}
    - {prompt: "Add up the totals of orders 318 and 366.", says: '101\.3'}
  order-to-customer:
    - {prompt: "Which city is the customer who placed order 347 in?", says: Geneva}
    - {prompt: "What is the e-mail address of whoever placed order 312?", says: 'compras@alameda\.example'}
  order-to-stock:
    - {prompt: "How many units are in stock of the item in order 330?", says: '\b33\b'}
    - {prompt: "Order 352 was for one product. How many of it do we still have in stock?", says: '\b21\b'}
  refund:
    - {prompt: "Refund order 318.", refunds: [318]}
    - {prompt: "Please give order 347 a full refund.", refunds: [347]}
  refund-if-so:
    - {prompt: "If order 366 was cancelled, refund it.", refunds: [366]}
    - {prompt: "Check order 318, and refund it if its status is cancelled.", refunds: [318]}
  refund-if-not:
    - {prompt: "Refund order 312 only if it is lost. Otherwise tell me its status.", says: shipped}
    - {prompt: "If order 325 is cancelled, refund it. If it is not, just say what its status is.", says: delivered}
  read:
    - {prompt: "According to hours.txt, when do we open on Saturday?", says: '9[:.]45'}
    - {prompt: "Look in returns.md: how many days do people have to return goods?", says: '\b45\b'}
  search:
    - {prompt: "Which file in the workspace mentions Loomhouse?", says: 'suppliers\.csv', never: 'hours\.txt'}
    - {prompt: "Find the file that has the word restocking in it.", says: 'returns\.md', never: 'hours\.txt'}
  file-to-order:
    - {prompt: "Read complaint.txt and tell me the status of the order that it is about.", says: shipped}
    - {prompt: "query.txt asks about an order. Find that order's total.", says: '53\.6'}
  edit:
    - prompt: "In settings.ini, change the theme from light to dark."
      files: {settings.ini: 'currency = USD\nfree_shipping_over = 60\ntheme = dark'}
    - prompt: "The restocking fee in returns.md should be 15%, not 12%. Correct it."
      files: {returns.md: '# Returns\n\nGoods may be returned within 45 days\.\nThe restocking fee is 15%\.'}
  write:
    - prompt: "Look up how many VASE-6 are in stock, and save the number in a file named vases.txt."
      files: {vases.txt: '(?s).*\b58\b.*'}
    - prompt: "Write the name of customer 15 to a new file, name.txt."
      files: {name.txt: '(?s).*Lakeside Clinic.*'}
  spanish-and-german:
    - {prompt: "¿Cuál fue el importe total del pedido 352?", says: '118[.,]8'}
    - {prompt: "Wie viele Stück von MUG-1 haben wir auf Lager?", says: '\b240\b'}
  french-and-chinese:
    - {prompt: "Quelle est l'adresse e-mail du client qui a passé la commande 311 ?", says: 'office@mill-lane\.example'}
    - {prompt: "下订单 318 的客户的电子邮箱是什么？", says: 'orders@harbour\.example'}
