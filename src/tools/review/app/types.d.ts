// The types of the JSON that the server sends, and of the views.

export type LabelOutcome = "success" | "failure" | "not_executable";
export type Point = { x: number; y: number };
export type Usage = { input_tokens: number; output_tokens: number; cost: number | null };

export type FailureMode = {
  code: string;
  english: string;
  korean: string;
  question: string;
  site: string;
  korean_meaning: string;
};
export type Viewer = { name: string; is_lead: boolean; sees_all: boolean };
export type Session = {
  viewer: Viewer | null;
  needs_token: boolean;
  is_blind: boolean;
  has_training: boolean;
  runs: string[];
  modes: FailureMode[];
};

export type Annotation = {
  outcome: LabelOutcome | null;
  primary: string | null;
  secondary: string[];
  step: number | null;
  note: string;
};
export type Label = Annotation & { annotator: string; adjudicates: boolean; blind: boolean; made: string };

/** The true result of a training episode. A sound episode has no mode. */
export type Truth = { mode: string | null; about: string; about_korean: string };

export type EpisodeRow = {
  id: string;
  task: string | null;
  repeat: number;
  instruction: string;
  level: string | null;
  site: string | null;
  outcome: string;
  steps: number;
  is_replay: boolean;
  is_training: boolean;
  labelled_by: number;
  mine: Label | null;
  /** Null while the viewer is blind to the episode. */
  known: {
    run: string;
    ruling: string;
    judge: string | null;
    fingerprint: string | null;
    mode: string | null;
    labels: Label[];
    first: Label | null;
    settled: { outcome: LabelOutcome; primary: string | null } | null;
    disputed: boolean;
    adjudicated: boolean;
    truth: Truth | null;
  } | null;
};
export type EpisodeList = {
  rows: EpisodeRow[];
  found: number;
  page: number;
  pages: number;
  finished: number;
  planned: number;
  choices: Record<string, string[]>;
};

export type Notice = {
  kind: string;
  told: string;
  message?: string;
  accepted?: boolean;
  url?: string;
  name?: string;
  option?: string;
};
export type Screen = {
  url: string;
  title: string;
  size: [number, number] | null;
  tabs: number;
  trouble: string | null;
  notices: Notice[];
};
export type ActionRecord = {
  action: {
    action: string;
    text?: string;
    option?: string;
    keys?: string;
    file?: string | string[];
    url?: string;
    query?: string;
    direction?: string;
    enter?: boolean;
    to?: Point;
    seconds?: number;
    tab?: number | null;
  };
  point: Point | null;
  hit: { role: string; label: string } | null;
  error: string | null;
  notices: Notice[];
  read: { page: number; pages: number; text: string; picture?: object } | null;
  results: { title: string; url: string; snippet: string }[] | null;
};
export type Step = {
  screen: Screen;
  thought: string | null;
  unreadable: string | null;
  /** The actions of this step, with their results. */
  actions: ActionRecord[];
  searches_left: number | null;
  timings: Record<string, number>;
  usage: Usage | null;
};
export type Verdict = {
  judge: string;
  fingerprint?: string;
  ruling: string;
  reasons: string[];
  findings?: { subject: string; step: number | null; ruling: string; reason: string }[];
  failure?: { primary: string; secondary: string[]; step: number; quote: string; confidence: number };
};
export type Episode = {
  attempt: number;
  instruction: string;
  types: string[];
  date: string | null;
  gold: string | null;
  item: { boxes: (Point & { width: number; height: number })[]; before: string[] } | null;
  sightings: { step: number; source: string; rank?: number }[];
  detail: string | null;
  answer: string | null;
  confidence: number | null;
  totals: { charged_ms: number; searches: number; usage: Usage };
  search_budget: number;
  steps: Step[];
  last: Screen | null;
  known: {
    model: string;
    verdicts: Verdict[];
    replay: {
      steps: number;
      faithful: number;
      not_compared: number;
      picture: string | null;
      divergences: { step: number; detail: string }[];
    } | null;
  } | null;
};
export type EpisodePage = {
  row: EpisodeRow;
  episode: Episode;
  history: Label[] | null;
  siblings: EpisodeRow[];
  neighbours: (string | null)[];
};
export type ModelCall = {
  request: { messages: { role: string; parts: { text?: string; image?: object }[] }[]; tools?: object } | null;
  reply: { text: string; calls: object[]; raw: object | null } | null;
};

/** The handlers by key code. A code has the prefix `Shift+` if Shift is held. */
export type Shortcuts = Record<string, () => void>;
export type View = {
  element: HTMLElement;
  title: string;
  shortcuts?: Shortcuts;
  onShow?: () => void;
  onLeave?: () => void;
};
/** Shows the step with this number. */
export type ShowStep = (step: number) => void;
