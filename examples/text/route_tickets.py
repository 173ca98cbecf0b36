"""Rules over words: route support tickets from a sparse TF-IDF matrix.

The tickets are made up here, from a few phrases for each team and some that any might use.
"""

import random

from sklearn.feature_extraction.text import TfidfVectorizer

import rulegen

PHRASES = {
    "billing": ["charged twice", "wrong invoice", "need a refund", "card was declined"],
    "delivery": ["parcel is late", "no tracking number", "left at the wrong door"],
    "account": ["forgot my password", "cannot log in", "change my email address"],
}
FILLER = [
    "hello",
    "please help",
    "since last week",
    "my order",
    "it is urgent",
    "thanks",
]

draw = random.Random(0)
teams = draw.choices(list(PHRASES), k=2000)
tickets = [
    # One ticket in twenty is about another team's subject.
    " ".join([*draw.sample(FILLER, 3), draw.choice(PHRASES[subject])])
    for team in teams
    for subject in [team if draw.random() > 0.05 else draw.choice(list(PHRASES))]
]

vectoriser = TfidfVectorizer()
matrix = vectoriser.fit_transform(tickets[:1500])
words = list(vectoriser.get_feature_names_out())
model = rulegen.train(matrix, teams[:1500], names=words)
print(model.to_rules(brief=True))

scores = model.evaluate(vectoriser.transform(tickets[1500:]), teams[1500:])
print("team      precision  recall    F1  tickets")
for entry in scores["classes"]:
    print(
        "{class:<9} {precision:9.2f} {recall:7.2f} {f1:5.2f} {rows:8}".format(**entry)
    )
