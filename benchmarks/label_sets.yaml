# Small sets of labelled messages for benchmarks/labels.py. They are model-written and model-labelled.
sentiment:
  request: "What is the sentiment of this review?"
  messages:
    positive:
      - Arrived early and works a treat.
      - Best kettle I have owned.
      - The staff could not have been kinder.
      - I would order from them again tomorrow.
      - Solid, handsome and cheap.
      - My daughter adores it.
    negative:
      - It broke on the second day.
      - Nobody answers the phone.
      - Not what the picture showed at all.
      - I want my money back.
      - The soup was cold and so was the waiter.
      - It is not good.
department:
  request: "Which team should handle this ticket?"
  messages:
    billing:
      - I was charged twice in March.
      - Can I have a copy of the invoice?
      - My card on file has expired.
    technical support:
      - The app crashes when I open it.
      - I get error 502 after logging in.
      - Sync has stopped working.
    sales:
      - Do you offer a discount for fifty seats?
      - We would like a demo and a quote.
      - What does the top plan include?
    shipping:
      - My parcel has not come.
      - The tracking number does not work.
      - Can you deliver on Saturday?
spam:
  request: "Is this e-mail spam?"
  messages:
    spam:
      - You have WON a cruise! Click to claim.
      - Cheap pills, no prescription needed.
      - Double your bitcoin in a day.
      - Your account is locked. Send us your password.
    not spam:
      - Are we still on for lunch on Friday?
      - The minutes of the meeting are attached.
      - Your order 118 has been dispatched.
      - Could you review my draft by noon?
topic:
  request: "Classify this headline."
  messages:
    sport:
      - Late goal settles the cup final
      - Teenager wins her first marathon
    politics:
      - Minister resigns before the vote
      - Coalition talks break down
    business:
      - Shares fall as profits disappoint
      - Two airlines agree to merge
    science:
      - Telescope finds a new moon
      - Fossil rewrites the history of birds
    health:
      - Flu cases fill the wards
      - Walking lowers blood pressure
    entertainment:
      - Sequel tops the box office
      - Singer announces a farewell tour
