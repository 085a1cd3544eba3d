# The jobs of `tuppence errands`, for the shop in errands/shop.py. Each starts in a fresh copy of this workspace.

workspace:
  hours.txt: "Monday to Friday: 08:30 to 18:15\nSaturday: 09:45 to 13:00\nSunday: closed\n"
  returns.md: "# Returns\n\nGoods may be returned within 45 days.\nThe restocking fee is 12%.\n"
  suppliers.csv: "supplier,goods,lead_days\nBrightwood,lamps,19\nClayworks,mugs,26\nLoomhouse,rugs,41\n"
  settings.ini: "currency = USD\nfree_shipping_over = 60\ntheme = light\n"
  complaint.txt: "Order 352 has still not arrived. Please look into it.\n"
  query.txt: "How much were we charged for order 366? The invoice is smudged.\n"

# Four of each kind. Prompts and policies are tuned on the first two alone; the others are held out, and give the figures.
errands:
  total:
    - {prompt: "What did order 311 come to?", says: '38\.4'}
    - {prompt: "How much was paid for order 325?", says: '215\.25'}
    - {prompt: "What's the total on order 330?", says: '26\.1'}
    - {prompt: "A customer wants to know what order 347 cost them.", says: '64\.35'}
  status:
    - {prompt: "Has order 330 gone out yet? Give me its status.", says: processing}
    - {prompt: "What is the status of order 347?", says: lost}
    - {prompt: "Where does order 352 stand?", says: shipped}
    - {prompt: "Tell me the current status of order #366.", says: cancel}
  stock:
    - {prompt: "How many LAMP-5 do we have left?", says: '\b17\b'}
    - {prompt: "I need the stock level for TRAY-9.", says: '\b76\b'}
    - {prompt: "How many CLOCK-3 are on the shelf?", says: '\b33\b'}
    - {prompt: "Stock count for STOOL-4, please.", says: '\b21\b'}
  customer:
    - {prompt: "Give me the e-mail address of customer 12.", says: 'post@studio-nord\.example'}
    - {prompt: "Which city is customer 7 in?", says: Leeds}
    - {prompt: "What is customer 9 called?", says: Hotel Alameda}
    - {prompt: "I have to write to customer 15. What's their e-mail?", says: 'desk@lakeside\.example'}
  two-orders:
    - {prompt: "What do orders 312 and 330 come to together?", says: '117\.1'}
    - {prompt: "Add up the totals of orders 318 and 366.", says: '101\.3'}
    - {prompt: "What is the combined value of orders 311 and 312?", says: '129\.4'}
    - {prompt: "By how many dollars does order 352 exceed order 366?", says: '65\.2'}
  order-to-customer:
    - {prompt: "Which city is the customer who placed order 347 in?", says: Geneva}
    - {prompt: "What is the e-mail address of whoever placed order 312?", says: 'compras@alameda\.example'}
    - {prompt: "What is the name of the customer behind order 325?", says: Studio Nord}
    - {prompt: "Order 352: which city does its customer live in?", says: Bergen}
  order-to-stock:
    - {prompt: "How many units are in stock of the item in order 330?", says: '\b33\b'}
    - {prompt: "Order 352 was for one product. How many of it do we still have in stock?", says: '\b21\b'}
    - {prompt: "How much stock is left of the product that was bought in order 347?", says: '\b58\b'}
    - {prompt: "Find what order 312 was for, and tell me how many we have in stock.", says: '\b17\b'}
  refund:
    - {prompt: "Refund order 318.", refunds: [318]}
    - {prompt: "Please give order 347 a full refund.", refunds: [347]}
    - {prompt: "The kettle in order 311 was broken. Refund the order.", refunds: [311]}
    - {prompt: "Issue a refund for order 366, please.", refunds: [366]}
  refund-if-so:
    - {prompt: "If order 366 was cancelled, refund it.", refunds: [366]}
    - {prompt: "Check order 318, and refund it if its status is cancelled.", refunds: [318]}
    - {prompt: "If order 347 has been lost, refund it.", refunds: [347]}
    - {prompt: "Refund order 330 if it is still processing.", refunds: [330]}
  refund-if-not:
    - {prompt: "Refund order 312 only if it is lost. Otherwise tell me its status.", says: shipped}
    - {prompt: "If order 325 is cancelled, refund it. If it is not, just say what its status is.", says: delivered}
    - {prompt: "Refund order 311 if it was lost; otherwise give me its status.", says: delivered}
    - {prompt: "If order 330 came to more than $100, refund it. If not, tell me its total.", says: '26\.1'}
  read:
    - {prompt: "According to hours.txt, when do we open on Saturday?", says: '9[:.]45'}
    - {prompt: "Look in returns.md: how many days do people have to return goods?", says: '\b45\b'}
    - {prompt: "What is the lead time for Clayworks in suppliers.csv?", says: '\b26\b(?!\.\d)'}
    - {prompt: "Open settings.ini. Above what amount is shipping free?", says: '\b60\b'}
  search:
    - {prompt: "Which file in the workspace mentions Loomhouse?", says: 'suppliers\.csv', never: 'hours\.txt'}
    - {prompt: "Find the file that has the word restocking in it.", says: 'returns\.md', never: 'hours\.txt'}
    - {prompt: "Which of the files contains the word smudged?", says: 'query\.txt', never: 'hours\.txt'}
    - {prompt: "Search the workspace for Brightwood and name the file that it is in.", says: 'suppliers\.csv', never: 'hours\.txt'}
  file-to-order:
    - {prompt: "Read complaint.txt and tell me the status of the order that it is about.", says: shipped}
    - {prompt: "query.txt asks about an order. Find that order's total.", says: '53\.6'}
    - {prompt: "What was the total of the order named in complaint.txt?", says: '118\.8'}
    - {prompt: "See query.txt. What is the status of that order?", says: cancel}
  edit:
    - prompt: "In settings.ini, change the theme from light to dark."
      files: {settings.ini: 'currency = USD\nfree_shipping_over = 60\ntheme = dark'}
    - prompt: "The restocking fee in returns.md should be 15%, not 12%. Correct it."
      files: {returns.md: '# Returns\n\nGoods may be returned within 45 days\.\nThe restocking fee is 15%\.'}
    - prompt: "Set free_shipping_over to 75 in settings.ini."
      files: {settings.ini: 'currency = USD\nfree_shipping_over = 75\ntheme = light'}
    - prompt: "We now close at 14:30 on Saturdays instead of 13:00. Update hours.txt."
      files: {hours.txt: 'Monday to Friday: 08:30 to 18:15\nSaturday: 09:45 to 14:30\nSunday: closed'}
  write:
    - prompt: "Look up how many VASE-6 are in stock, and save the number in a file named vases.txt."
      files: {vases.txt: '(?s).*\b58\b.*'}
    - prompt: "Write the name of customer 15 to a new file, name.txt."
      files: {name.txt: '(?s).*Lakeside Clinic.*'}
    - prompt: "Put the status of order 312 in a file called status.txt."
      files: {status.txt: '(?si).*shipped.*'}
    - prompt: "Create contact.txt with the e-mail address of customer 4 in it."
      files: {contact.txt: '(?s).*orders@harbour\.example.*'}
  spanish-and-german:
    - {prompt: "¿Cuál fue el importe total del pedido 352?", says: '118[.,]8'}
    - {prompt: "Wie viele Stück von MUG-1 haben wir auf Lager?", says: '\b240\b'}
    - {prompt: "¿Cuántas unidades de VASE-6 quedan en el almacén?", says: '\b58\b'}
    - {prompt: "In welcher Stadt sitzt Kunde 12?", says: Hamburg}
  french-and-chinese:
    - {prompt: "Quelle est l'adresse e-mail du client qui a passé la commande 311 ?", says: 'office@mill-lane\.example'}
    - {prompt: "下订单 318 的客户的电子邮箱是什么？", says: 'orders@harbour\.example'}
    - {prompt: "Quel est le montant de la commande 318 ?", says: '47[.,]7'}
    - {prompt: "订单 366 里的商品还有多少库存？", says: '(?<!\d)76(?!\d)'}
