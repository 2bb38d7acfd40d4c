"""The closed-class words of English, as tokens of `split_words`."""

_WORDS = """
    a an the this that these those each every either neither some any no all both another such
    i me my mine myself we us our ours ourselves you your yours yourself yourselves he him his himself
    she her hers herself it its itself they them their theirs themselves one there
    someone somebody something anyone anybody anything everyone everybody everything nobody none nothing
    who whom whose what which when where why how whoever whatever whichever whenever wherever
    aboard about above across after against along alongside amid among amongst around as at atop before behind
    below beneath beside besides between beyond by despite down during except for from in inside into near of off
    on onto out outside over per since through throughout till to toward towards under underneath unlike until
    up upon versus via with within without
    and or nor but so yet if because although though unless whereas whether while whilst than not
    am is are was were be been being have has had having do does did
    can cannot could may might must shall should will would ought
"""
_CONTRACTIONS = """
    i'm i've i'd i'll we're we've we'd we'll you're you've you'd you'll he's he'd he'll she's she'd she'll
    it's it'd it'll they're they've they'd they'll that's that'd that'll there's there'd there'll here's let's
    who's who'd who'll who've what's where's when's how's could've should've would've might've must've
    isn't aren't wasn't weren't ain't haven't hasn't hadn't don't doesn't didn't
    can't couldn't shan't shouldn't won't wouldn't mightn't mustn't needn't
"""
_DEGREE_WORDS = """
    very really extremely quite so too pretty super incredibly absolutely just also always truly fairly rather
    exceptionally definitely totally especially particularly actually generally overall indeed even only simply
    bit little more most much many lots lot plenty well
"""
_HOMOGRAPHS = {"id", "ill", "well", "wed", "hell", "shed", "shell", "lets", "hows"}  # without the apostrophe

FUNCTION_WORDS: frozenset[str] = frozenset(
    {*_WORDS.split(), *_CONTRACTIONS.split(), *_CONTRACTIONS.replace("'", "").split()} - _HOMOGRAPHS
)
DEGREE_WORDS: frozenset[str] = frozenset(_DEGREE_WORDS.split())
