"""The one spelling of each relation and node, whichever format it came from."""

import re
import unicodedata

COMMONSENSE_RELATIONS = tuple(
    """
    Antonym AtLocation CapableOf Causes CausesDesire CreatedBy DefinedAs DerivedFrom DesireOf
    Desires DistinctFrom Entails EtymologicallyDerivedFrom EtymologicallyRelatedTo FormOf HasA
    HasContext HasFirstSubevent HasLastSubevent HasPainCharacter HasPainIntensity HasPrerequisite
    HasProperty HasSubevent InheritsFrom InstanceOf IsA LocatedNear LocationOfAction MadeOf MannerOf
    MotivatedByGoal NotCapableOf NotCauses NotDesires NotHasA NotHasProperty NotIsA NotMadeOf
    NotUsedFor ObstructedBy PartOf ReceivesAction RelatedTo SimilarSize SimilarTo SymbolOf Synonym
    UsedFor
    """.split()  # noqa: SIM905
)
_DBPEDIA_RELATIONS = (
    "capital field genre genus influencedBy knownFor language leader occupation product".split()  # noqa: SIM905
)
RELATIONS = (*COMMONSENSE_RELATIONS, *_DBPEDIA_RELATIONS)

ENGLISH_PREFIX = "/c/en/"

_RELATION_BY_KEY = {relation.lower(): relation for relation in RELATIONS}
_NOT_PART_OF_KEY = re.compile(r"^/?r/|dbpedia/|[\s_/-]")


def relation_name(written: str) -> str:
    """ConceptNet's spelling of a relation, or the relation as written if it is not ConceptNet's."""
    written = unicodedata.normalize("NFC", " ".join(written.split()))
    return _RELATION_BY_KEY.get(_NOT_PART_OF_KEY.sub("", written.lower()), written)


def node_text(written: str) -> str:
    """`ice cream` for `Ice_Cream`, or for `/c/en/ice_cream/n/wn/food`."""
    text = written.strip().lower().replace("’", "'")
    if text.startswith(ENGLISH_PREFIX):
        text = text.split("/", 4)[3]
    return unicodedata.normalize("NFC", " ".join(text.replace("_", " ").split()))
