# The loops of a purchase order, as far as this partner uses them. Write your own from the partner's guide.
850:
  - BEG!
  - CUR
  - REF
  - PER
  - FOB
  - ITD
  - DTM
  - TD5
  - N9Loop1: [N9, MSG]
  - N1Loop1: [N1, N2, N3, N4, REF_2, PER_2]
  - PO1Loop1!:
      - PO1
      - CTPLoop1: [CTP]
      - PIDLoop1: [PID_2]
      - PO4
      - REF_3
      - DTM_2
  - CTTLoop1: [CTT, AMT]

# The elements of a segment are checked only if it is listed here.
BEG: 00|01|05|07! an2! an..22! an..30 date! an..30
DTM: an3! date time
