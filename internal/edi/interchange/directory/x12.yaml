# X12's acknowledgements, and the segments that open and close every set. docs/reference/x12.md gives the notation.
997:
  - AK1!
  - AK2Loop1: [AK2, AK3Loop1: [AK3, AK4], AK5!]
  - AK9!
999:
  - AK1!
  - AK2Loop1: [AK2, IK3Loop1: [IK3, CTX, IK4Loop1: [IK4, CTX_2]], IK5!]
  - AK9!

ST: an3! an..9! an..35
SE: n..10! an..9!
