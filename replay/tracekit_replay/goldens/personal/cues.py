"""Words that announce a name or an address. Unless they have capitals, they are sought in lower case."""

import re

_GREETING = (
    r"(?:hi|hello|hey|dear|good (?:morning|afternoon|evening)|hallo|liebe[rs]?|guten tag|bonjour|salut|cher"
    r"|chère|hola|estimad[oa]|buen[oa]s (?:días|tardes)|olá|oi|prezad[oa]|ciao|gentile|buongiorno|beste|hoi"
    r"|hej|cześć|merhaba|здравствуйте|привет)"
)
THANKS = r"(?:thanks|thank you|thx|danke|vielen dank|merci|gracias|obrigad[oa]|grazie|bedankt|спасибо)"

# The words before a name. They are grouped by what else it takes to be sure: see `prose._is_name`.
_CUES = {
    "named": r"(?:(?:my|his|her|whose) (?:\w+['’]s )?(?:full |first |last |given |family |sur)?name"
    r"(?: is|['’]s)|under the name(?: of)?|mein name ist|ich hei(?:ß|ss)e|je m['’]appelle|mon nom est"
    r"|me llamo|mi nombre es|meu nome é|me chamo|mi chiamo|il mio nome è|mijn naam is|ik heet|jag heter"
    r"|jeg he(?:t|dd)er|mitt namn är|nazywam się|mam na imię|benim adım|меня зовут|мене звати|nama saya"
    r"|tên tôi là|اسمي|मेरा नाम):? ",
    "served": r"(?:(?:customer|user|client|patient|passenger|caller|guest|member)['’]s (?:full |first )?name"
    r"(?: is|:)|you(?: are|['’]re) (?:(?:talking|speaking|chatting) (?:to|with)|helping|assisting)) ['\"]?",
    "title": r"(?:(?:mrs?|ms|mx|dra?|prof|mme|mlle|sra?|srta|dott|dhr|mevr)\.?|miss|doctor|professor|nurse"
    r"|herrn?|frau|monsieur|madame|docteur|señora?|doctora|senhora?|signora?|meneer|mevrouw) ",
    "signature": r"(?:regards|sincerely|faithfully|cheers|best|wishes|yours|grüßen?|grüssen?|gruß"
    r"|cordialement|saludos|atentamente|atenciosamente|saluti|groet(?:en)?|hälsningar|pozdrawiam|уважением"
    rf"|{THANKS}(?: in advance| again)?)"
    r"(?:[,.!]? *\r?\n\s*|, (?=(?:\w\. )?[^\n,.!?]{1,40}[.!]?(?:\r?\n|$)))",
    "introduction": r"(?:this is|it['’]s|i['’]m|i am|hier (?:ist|spricht)|ich bin|je suis|ici"
    r"|soy|sou(?: [oa])?|aqui é(?: [oa])?|sono|ik ben) ",
    "greeting": rf"(?:{_GREETING}|{THANKS}|welcome(?: back)?),? ",
    "relative": r"(?:(?:my|our|his|her|your) (?:\w+-year-old )?(?:wife|husband|spouse|son|daughter|child"
    r"|mother|father|mom|mum|dad|brother|sister|grand\w+|aunt|uncle|cousin|niece|nephew|\w*friend|fianc\w+"
    r"|colleague|co-?worker|boss|manager|roommate|neighbou?r|landlord|doctor|gp)"
    r"|meine?[mnr]? (?:mann|sohn|tochter|mutter|vater|kolleg\w+)"
    r"|m(?:a|on) (?:femme|mari|fils|fille|mère|père)"
    r"|mi (?:espos[oa]|hij[oa]|madre|padre)|m(?:eu|inha) (?:marido|esposa|filh[oa]|mãe|pai)),? ",
    "role": r"(?:patient(?:in)?|pt|paciente|passenger|employee|candidate|applicant|student|guest|caller) ",
    "task": r"(?:(?:send|forward|assign|transfer|give)(?: \S+){1,3}? to|on behalf of|assign(?:ed)? to"
    r"|(?:spoke|speak|talk|talked|meeting|meet|appointment|call) (?:to|with)"
    r"|(?:booking|reservation|appointment|flight|seat|room|account|record|id|prescription) (?:for|under)"
    r"|(?:e-?mails?|messages?) (?:to|from)|travell?ing (?:with|under|as)|sorry,"
    r"|ask|tell|e-?mail|call|text|remind|invite|notify|ping|cc|add|assign|pay|customer|client|user|tenant"
    r"|partner) ",
}
CUE = re.compile(r"\b(?=\w)(?:" + "|".join(f"(?P<{name}>{cue})" for name, cue in _CUES.items()) + ")")

# Before and after an introduction: "Hi, this is Ana from Acme".
AFTER_GREETING = re.compile(rf"(?:^|\b{_GREETING}(?: \w+)?[,.!]?\s+)$", re.IGNORECASE)
SPEAKING = re.compile(r",? (?:here|speaking|calling|from|at|with|von|vom|de|da|do|van|and (?:i|my))\b")
# "Marco here.", "… again - Steve" and "Walter Moss, DOB …". Each match ends where the name starts.
NAME_FIRST = re.compile(rf"(?:{_GREETING}[,.!]? )?(?=(?:\S+ ){{1,3}}(?:here|speaking)[,.!:])")
DASH_SIGNATURE = re.compile(r"(?<=\s)[-–—]{1,2} ?(?=(?:\w+ )?\w+\.?\s*\Z)")
BEFORE_BIRTH_DATE = re.compile(r"(?<![\w'’-])(?=[\w'’-]++ [\w'’-]++,? \(?(?:dob|date of birth|born)\b)")
# A name that nothing announces may be given away by what follows: an e-mail address, or "he" or "she".
# In "Book Hilton Garden for him", he is somebody else.
FULL_NAME = re.compile(r"(?<![\w'’-])(?=[^\W\d_a-z][\w'’-]*+ [^\W\d_a-z])")
BEFORE_AN_EMAIL = re.compile(r"""\\?["']? ?[<(][\w.+-]+@""")
BEFORE_A_PRONOUN = re.compile(r"(?:['’]s)?,?(?: [^.?!\n]{0,60}?)?(?<!for )(?<!to )\b(?:he|she|him|his|her)\b")
# The agent's question, and how a reply to it may open.
ASKED_FOR_NAME = re.compile(
    r"\b(?:your|passenger['’]s|patient['’]s) (?:full |first and last )?name\b", re.IGNORECASE
)
REPLY = re.compile(r"(?:(?:sure|yes|of course|ok|okay)[,.!]? )?(?:it['’]s |it is )?")

_HAN = "[\u4e00-\u9fff]"
UNSPACED_NAME = re.compile(
    rf"(?:我叫|我的名字是|我的姓名是)({_HAN}{{2,3}})(?!{_HAN})|({_HAN}{{2,5}})と申します"
    r"|(?:이름은|성함은) ([\uac00-\ud7af]{2,4}?)(?:입니다|이에요|예요)"
)

# The words before a private address, and the street that may follow them.
HOME = re.compile(
    r"(?:\b(?:my|our|his|her) (?:\w+ )?address(?: is| to|:)|['’]s (?:\w+ )?address to):? "
    r"|\b(?:i live at|(?:i|we)(?:['’]ve| have)?(?: just)? moved to"
    r"|(?:ship|deliver|send)(?: \w+){0,2} to|ich wohne in der|meine (?:neue )?adresse (?:ist|lautet)"
    r"|j['’]habite au|mon adresse est(?: le)?|vivo en|mi dirección es|moro na|abito in):? "
)
STREET = re.compile(
    r"\d+[A-Za-z]?,? (?:[A-Z\d][\w'’.-]* ){1,3}"
    r"(?:St(?:reet)?|R(?:oa)?d|Ave(?:nue)?|Lane|Ln|Dr(?:ive)?|Way|Boulevard|Blvd|Court|Place|Close|Terrace)\b"
    r"|\d+,? (?:rue|avenue|boulevard|chemin|allée)(?: (?:de|du|des|la))* (?:[dl]['’])?[\w-]+(?: [A-Z][\w-]+)?"
    r"|(?:[A-Z]\w+ )?[\w-]*(?:[Ss]tra(?:ß|ss)e|[Ss]tr\.|[Ww]eg|[Aa]llee|gasse|straat|laan) \d+[a-z]?\b"
    r"|(?:(?:la )?[Cc]alle|Avenida|Av\.|[Rr]ua|[Vv]ia)(?: [^\W\d]+){1,4},? \d+\b"
)
