"""Words that tell a person's name from other words. All are in lower case, without accents."""

import re
import unicodedata
from functools import lru_cache


def word_set(words: str) -> frozenset[str]:
    return frozenset(words.split())


@lru_cache(maxsize=2**16)
def folded(word: str) -> str:
    """Zoë, ZOE and zoe are one name."""
    return re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", word.casefold()))


TITLES = word_set("mr mrs ms miss mx dr prof sir jr sr ii iii md phd herr herrn frau mme sra dra med")
PARTICLES = word_set("van von der den ter de del della di da das do dos du la le el al bin bint ibn ben")

# Names that are ordinary words too. By itself, such a word is a name only where the sentence says so.
EVERYDAY_WORDS = PARTICLES | word_set(
    """amber angel april art august autumn baker bank banks bar bell best bill bird black blue bob bond book
    brown bush call can card carol carter case cash chance chase chip church city clay cliff cook cross dale
    dawn day dean des don drew early east faith field fish ford forest fox frank free gay gene gold golden
    good grace grant gray green grey guy hall hand hazel head high hill holly hope house hunt hunter iris ivy
    jack jade jan joy june key king lake lane last law light lily little long love low major man mark marsh
    mason max may mile miles min moon new nick noble north olive page park pat pay pearl penny pool post
    power price ray read red rice rich ring river rob rock rose ruby sage sale sandy sharp short silver sky
    small snow son south spring star stone storm street strong sue summer sun swift test the violet wall
    ward way weeks well wells west white will win winter wise wolf wood woods young
    klein gross lang kurz neu braun schwarz weiss petit grand blanc blanco blanca rosa flores luz rossi"""
)

# Enough to make a name of a word after a weak cue, such as "ask" or "this is". None is a large town.
GIVEN_NAMES = word_set(
    """aaron abdul abdullah abigail adam aditya adrian agnieszka ahmad ahmed aisha akira alan alberto
    alejandra alejandro aleksandr alessandro alex alexander alexandra alexandre alexei ali alice alicia
    alison amanda amara amelia amina amir amit amy ana ananya anastasia anders andre andrea andreas andrei
    andres andrew andy angela anil anita anja anjali ann anna anne anthony antoine antonio arjun arthur
    ashley astrid ava ayesha ayse barbara beatriz ben benjamin beth betty bianca bob brandon brenda brian
    bruno camila camille carl carla carlos carmen carol caroline catherine charles charlie chen chiara chloe
    chris christian christina christine christopher claire clara claudia cristina dan daniel daniela
    danielle dave david deborah deepak denise dennis diana diane diego divya dmitri dmitry donna dylan
    eduardo edward elena elif elizabeth ella ellen emily emma emmanuel emre eric erik erin ethan eva fatima
    fatma felipe felix fernanda fernando fiona francesca francesco francisco francois frank gabriel gabriela
    gary george giovanni giulia giuseppe grace greg hana hannah hans harry hassan heather helen helena henry
    hiroshi hugo hussein ian ibrahim igor imran ines ingrid irina isabel isabella isabelle ivan jack jacob
    jake james jamie jan jane janet jason javier jean jeff jennifer jenny jens jessica jill jim jing joanna
    joao joe johan johanna johannes john jon jonas jonathan jorge jose joseph josh joshua juan julia julian
    juliana julie julien jurgen justin karen karim karl katarzyna kate katharina katherine katie kelly ken
    kenji kevin khalid kim klaus kofi krzysztof kwame lars laura lauren layla lea leah leila lena leo liam
    lily linda linh lisa liz luca lucas lucia lucy luis luisa lukas luke magdalena manuel marc marco marcus
    margaret maria mariam mariana marie marina mario mark markus marta martha martin mary maryam mateo matt
    matteo matthew max maya megan mehmet mei melissa mia michael michelle miguel mike ming minh mohamed
    mohammad mohammed monica muhammad mustafa nadia nancy naomi natalia natalie natasha nathan neha nicholas
    nick nicolas nicole nina noah noor nora olga oliver olivia omar oscar pablo paolo patricia patrick paul
    paula pedro peter petra philip philippe pierre piotr pooja priya rachel rafael rahul raj rajesh ravi
    rebecca ricardo richard rita rob robert roberto rohan ruth ryan sabine sakura sam samantha samir samuel
    sandra sanjay sara sarah scott sean sebastian sergei sergio sharon simon sophia sophie stefan
    stephanie stephen steve steven susan sven takashi tanya tariq teresa thomas tim timothy tina tobias tom
    tomas tomasz tony tyler valentina vanessa victor vikram vincent vladimir wei william yasmin yuki yusuf
    zainab zeynep zoe
    александр алексей андреи анна дмитрии елена иван ирина мария наталья ольга сергеи татьяна"""
)

# A phrase with one of these names a firm, a department or a thing.
ORGANISATION_WORDS = word_set(
    """inc llc llp ltd gmbh ag bv sa corp corporation company co plc team support service services care desk
    helpdesk department dept office bank group holdings industries solutions systems technologies labs
    partners traders trading enterprises international global media capital ventures studio software
    foods logistics airlines airways air insurance health hotel hotels store shop clinic hospital
    pharmacy university school center centre foundation consulting motors energy telecom billing sales
    success experience relations resources accounts staff bot assistant ai teams word excel outlook pro plus
    premium plan program street road avenue square station airport kundenservice equipe equipo"""
)

# What follows a cue as readily as a name does: in "Dear Customer", "my name is wrong" or "Dr Pepper".
NOT_NAMES = word_set(
    """i i'm i've i'd i'll a an the this that it its we you he she they my your our his her their and or but
    so not no yes ok okay on in at to of for from with by as is was are has have if when what who how why
    please thanks thank sorry hi hello dear there here all everyone everybody folks guys friend friends again
    world sir sirs madam customer customers client user guest member patient passenger colleague colleagues
    valued agent manager doctor admin system unknown none null anonymous redacted name number id email phone
    mom mum dad wrong correct incorrect still now also just very really already different same urgent
    important new ready back sure fine happy unable about re ps sent order account done
    monday tuesday wednesday thursday friday saturday sunday today tomorrow january february march july
    september october november december french dutch greek swiss thai czech german muslim catholic
    ich und nicht falsch sie damen herren zusammen kunde kundin je et pas madame monsieur y e mi cliente
    senor senora ik en и я है हूँ
    pepper martens oetker seuss robot clean coffee muscle marvel claude chatgpt siri alexa gemini copilot"""
)


def is_common_word(word: str) -> bool:
    """Whether a word with a capital is more likely a part of a thing's name than of a person's."""
    plain = folded(word.strip(".,"))
    return plain in ORGANISATION_WORDS or plain in NOT_NAMES or (word.isupper() and len(plain) > 1)
