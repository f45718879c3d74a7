"""Tagging parts of speech with a linear-chain conditional random field, which tells "a walk" from "we walk"."""

import factorix as fx

TAGGED = {
    "the dog barks": "article noun verb",
    "we walk the dog": "pronoun verb article noun",
    "a walk helps": "article noun verb",
    "they love a talk": "pronoun verb article noun",
}


def features(sentences):
    return [[{"word": word, "ending": word[-1]} for word in sentence.split()] for sentence in sentences]


def main():
    tagger = fx.ChainCRF(l2=0.1).fit(features(TAGGED), [tags.split() for tags in TAGGED.values()])
    tags = tagger.predict(features(["the love grows", "we talk a walk"]))
    print(*tags, sep="\n")
    return tags


if __name__ == "__main__":
    main()
